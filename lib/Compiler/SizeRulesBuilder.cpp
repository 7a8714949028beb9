#include "SizeRulesBuilder.h"
#include "fusion/Dialect/Provenance.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

using namespace mlir;
using namespace fusion;
using Kind = Formula::Kind;

FormulaId SizeRulesBuilder::add(Kind kind, int64_t a, int64_t b) {
  auto [entry, isNew] = known.try_emplace({kind, a, b}, rules.formulas.size());
  if (isNew)
    rules.formulas.push_back(entry->first);
  return entry->second;
}

FormulaId SizeRulesBuilder::add(const Size::Atom &atom) {
  if (atom.kind == Size::Atom::Kind::Symbol) {
    SizeRange &range = symbols[atom.id];
    range = {std::max(range.min, atom.range.min),
             std::min(range.max, atom.range.max)};
    return add(Kind::Axis, atom.id);
  }
  constexpr std::array kinds = {Kind::Quotient, Kind::Remainder, Kind::Min,
                                Kind::Max};
  FormulaId a = add(atom.a);
  return add(kinds[llvm::to_underlying(atom.kind) - 1], a, add(atom.b));
}

FormulaId SizeRulesBuilder::add(const Size &size) {
  std::optional<FormulaId> sum;
  auto join = [&](std::optional<FormulaId> &total, Kind kind, FormulaId part) {
    total = total ? add(kind, *total, part) : part;
  };
  for (const auto &[coefficient, factors] : size.getTerms()) {
    std::optional<FormulaId> term;
    for (const auto &atom : factors)
      join(term, Kind::Product, add(*atom));
    if (coefficient != 1)
      join(term, Kind::Product, add(Kind::Constant, coefficient));
    join(sum, Kind::Sum, *term);
  }
  if (!sum || size.getConstant() != 0)
    join(sum, Kind::Sum, add(Kind::Constant, size.getConstant()));
  return *sum;
}

std::optional<FormulaId> SizeRulesBuilder::addIfSized(const Size &size) {
  return size.isStatic() ? std::nullopt : std::optional(add(size));
}

std::vector<FormulaId> SizeRulesBuilder::addIfAnySized(ArrayRef<Size> sizes) {
  std::vector<FormulaId> ids;
  if (!llvm::all_of(sizes, std::mem_fn(&Size::isStatic)))
    for (const Size &size : sizes)
      ids.push_back(add(size));
  return ids;
}

void SizeRulesBuilder::require(const Size &slack, StringRef reason) {
  if (slack.getMin() >= 0)
    return;
  FormulaId id = add(slack);
  if (llvm::none_of(rules.requirements, [&](const Requirement &other) {
        return other.slack == id;
      }))
    rules.requirements.push_back({id, reason.str()});
}

void SizeRulesBuilder::addRequirements(Operation *op) {
  if (auto list = op->getAttrOfType<ArrayAttr>(FusionDialect::requiresAttrName))
    for (auto requirement : list.getAsRange<RequirementAttr>())
      require(requirement.getSlack(), requirement.getReason());
}

SizeRules SizeRulesBuilder::finish(func::FuncOp function,
                                   ArrayRef<ShapeRange> ranges) {
  addRequirements(function);
  std::vector<std::string> shapes, limits;
  for (auto [argument, shape] :
       llvm::zip_equal(function.getArguments(), ranges)) {
    Sizes sizes = sizesOf(argument);
    for (auto [size, range] : llvm::zip_equal(sizes, shape)) {
      rules.axes.push_back(add(size));
      rules.ranges.push_back(range);
      rules.covered.push_back(
          size.isStatic() ? SizeRange{size.getMin(), size.getMax()} : range);
    }
    if (StringRef name = getValueName(argument); hasRange({&shape, 1}))
      shapes.push_back(fmt::format(
          "{} is {}",
          name.empty() ? fmt::format("argument {}", argument.getArgNumber())
                       : "%" + name.str(),
          fmt::join(llvm::map_to_vector(
                        sizes, [](const Size &size) { return toString(size); }),
                    " x ")));
  }
  for (Value result : function.front().getTerminator()->getOperands())
    for (const Size &size : sizesOf(result))
      rules.axes.push_back(add(size));
  for (auto [axis, range] : symbols) {
    if (axis < rules.covered.size())
      rules.covered[axis] = range;
    limits.push_back(fmt::format("n{} in {}", axis, toString(range)));
  }
  rules.description =
      fmt::format("{}{}{}", fmt::join(shapes, ", "),
                  limits.empty() ? "" : ", with ", fmt::join(limits, " and "));
  return std::move(rules);
}
