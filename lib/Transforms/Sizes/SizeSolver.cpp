#include "SizeSolver.h"
#include "fusion/Dialect/Provenance.h"

#include <fmt/format.h>
#include <numeric>

using namespace mlir;
using namespace fusion;

using Atom = Size::Atom;

SizeSolver::Origin::Origin(Operation *op)
    : loc(op->getLoc()), name(describeSourceOp(op)) {}

static LogicalResult emitImpossible(const SizeSolver::Origin &origin,
                                    const Size &a, StringRef relation,
                                    const Size &b) {
  return emitError(origin.loc) << origin.name << " needs the size "
                               << toString(a, /*withRanges=*/true) << " to be "
                               << relation << toString(b, /*withRanges=*/true);
}

static bool hasSymbol(const Size &size, uint32_t id) {
  return llvm::any_of(size.getSymbols(),
                      [&](const Atom *symbol) { return symbol->id == id; });
}

bool SizeSolver::hasNames(const Size &size) {
  std::vector<const Atom *> symbols = size.getSymbols();
  return !symbols.empty() && symbols.back()->id >= firstName;
}

Size SizeSolver::resolve(const Size &size) const {
  if (size.isStatic())
    return size;
  return size.substitute([&](const Atom &symbol) {
    auto found = values.find(symbol.id);
    return found == values.end() ? symbol.get() : found->second;
  });
}

/// `value` may hold the symbol itself, as with a narrower range.
void SizeSolver::assign(uint32_t id, const Size &value) {
  auto replace = [&](const Atom &symbol) {
    return symbol.id == id ? value : symbol.get();
  };
  for (Size &known : llvm::make_second_range(values))
    if (hasSymbol(known, id))
      known = known.substitute(replace);
  values.try_emplace(id, value);
}

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

/// The symbol of a size that only grows, or only shrinks, with it; or null.
static const Atom *getOnlySymbol(const Size &size) {
  if (size.getTerms().size() != 1 || size.getTerms()[0].factors.size() != 1)
    return nullptr;
  const Atom &atom = *size.getTerms()[0].factors[0];
  if (atom.kind == Atom::Kind::Quotient && atom.b.isStatic())
    return getOnlySymbol(atom.a);
  return atom.kind == Atom::Kind::Symbol ? &atom : nullptr;
}

/// Narrows a symbol to where `slack` is not negative, if that is a range.
bool SizeSolver::narrow(const Size &slack) {
  const Atom *symbol = getOnlySymbol(slack);
  if (!symbol)
    return false;
  auto holdsAt = [&](int64_t value) {
    return slack.substitute([&](const Atom &) { return value; }).getMin() >= 0;
  };
  SizeRange range = symbol->range;
  bool holdsFirst = holdsAt(range.min);
  auto all = llvm::seq_inclusive(range.min, range.max);
  int64_t same =
      llvm::partition_point(
          all, [&](int64_t value) { return holdsAt(value) == holdsFirst; }) -
      all.begin();
  range = holdsFirst ? SizeRange{range.min, range.min + same - 1}
                     : SizeRange{range.min + same, range.max};
  if (range.min > range.max)
    return false;
  assign(symbol->id, Size::symbol(symbol->id, range));
  return true;
}

LogicalResult SizeSolver::requireAtMost(const Size &a, const Size &b,
                                        const Origin &origin) {
  Size slack = resolve(b - a);
  if (slack.getMax() < 0)
    return emitImpossible(origin, resolve(a), "at most ", resolve(b));
  if (slack.getMin() < 0 && (hasNames(slack) || !narrow(slack)))
    bounds.push_back({a, b, origin});
  return success();
}

/// Makes it plain to see that `slack` is not negative.
LogicalResult SizeSolver::assume(const Size &given, const Origin &origin) {
  Size slack = resolve(given);
  if (slack.getMin() >= 0 || slack.getMax() < 0 || narrow(slack))
    return requireAtMost(0, slack, origin);
  // For `a - b`, `a` is written as `b + max(a - b, 0)`.
  for (const Atom *symbol : slack.getSymbols()) {
    if (Size rest = symbol->get() - slack; !hasSymbol(rest, symbol->id)) {
      assign(symbol->id, rest + Size::max(slack, 0));
      return success();
    }
  }
  if (failed(pin(slack, origin, "has a size that may or may not be 0")))
    return failure();
  return requireAtMost(0, slack, origin);
}

/// For a size that is a multiple of one symbol, plus a constant.
bool SizeSolver::makeMultiple(const Size &size, int64_t factor) {
  const Atom *symbol = getOnlySymbol(size);
  if (!symbol)
    return false;
  const auto &[coefficient, factors] = size.getTerms().front();
  int64_t common = std::gcd(coefficient, factor), offset = size.getConstant();
  if (factors.front().get() != symbol || (offset != 0 && coefficient != 1))
    return false;
  factor /= common;
  auto round = [&](int64_t value) {
    return llvm::divideFloorSigned(value + offset, factor) * factor - offset;
  };
  SizeRange range{round(symbol->range.min + factor - 1),
                  round(symbol->range.max)};
  if (range.min > range.max)
    return false;
  Size narrowed = Size::symbol(symbol->id, range);
  assign(symbol->id, (narrowed + offset).floorDiv(factor) * factor - offset);
  return true;
}

LogicalResult SizeSolver::requireMultiple(const Size &size, const Size &factor,
                                          const Origin &origin) {
  if (factor.isStatic() && makeMultiple(resolve(size), factor.getConstant()))
    return success();
  return requireAtMost(size.mod(Size::max(factor, 1)), 0, origin);
}

//===----------------------------------------------------------------------===//
// Equations
//===----------------------------------------------------------------------===//

/// What the atom of `term` must be for `zero` to be 0, if it can stand for its
/// symbol, and is nowhere else.
std::optional<Size> SizeSolver::getSolution(const Size &zero,
                                            const Size::Term &term) const {
  const Atom &atom = *term.factors.front();
  const Atom *symbol = getOnlySymbol(atom.a);
  if (term.factors.size() != 1)
    return std::nullopt;
  if (atom.kind == Atom::Kind::Symbol) {
    symbol = &atom;
  } else if (atom.kind != Atom::Kind::Quotient || !atom.b.isStatic() ||
             !symbol || atom.a != symbol->get() ||
             (symbol->id < firstName &&
              resolve(atom.a) != atom.get() * atom.b)) {
    return std::nullopt;
  }
  Size rest = zero - atom.get() * term.coefficient;
  if (hasSymbol(rest, symbol->id) || (symbol->id < firstName && hasNames(rest)))
    return std::nullopt;
  return (term.coefficient < 0 ? rest : -rest)
      .divideExactly(std::abs(term.coefficient));
}

/// Eliminates a symbol so that `zero` is 0, or says that it cannot.
FailureOr<bool> SizeSolver::solve(const Size &given, const Origin &origin) {
  Size zero = resolve(given);
  if (zero == 0)
    return true;
  if (zero.getMin() > 0 || zero.getMax() < 0)
    return false;
  Size common = zero.getConstant();
  for (const Size::Term &term : zero.getTerms()) {
    Size whole = std::abs(term.coefficient);
    for (const auto &atom : term.factors)
      whole *= atom->get();
    common = common == 0 ? whole
                         : Size::gcd(whole, common.isStatic()
                                                ? std::abs(common.getConstant())
                                                : common);
  }
  if (common.getMin() > 0)
    zero = zero.floorDiv(common);
  if (zero.isStatic())
    return false;

  // Best is a name, and then a solution that is plainly a size.
  const Atom *best = nullptr;
  Size solution;
  int bestRank = -1;
  for (const Size::Term &term : zero.getTerms()) {
    std::optional<Size> value = getSolution(zero, term);
    if (!value)
      continue;
    const Atom &atom = *term.factors.front();
    if (int rank = 2 * hasNames(atom.get()) + (value->getMin() >= 0);
        rank >= bestRank)
      std::tie(best, solution, bestRank) = std::tuple(&atom, *value, rank);
  }
  if (best) {
    bool isSymbol = best->kind == Atom::Kind::Symbol;
    const Atom &symbol = isSymbol ? *best : *getOnlySymbol(best->a);
    solution = isSymbol ? solution : solution * best->b;
    assign(symbol.id, solution);
    if (failed(requireAtMost(symbol.range.min, solution, origin)) ||
        (symbol.range.max < SizeRange::limit &&
         failed(requireAtMost(solution, symbol.range.max, origin))))
      return failure();
    return true;
  }

  // For `2 a = 3 b`, `b` is even.
  for (const Size::Term &term : zero.getTerms()) {
    Size rest = zero - term.factors.front()->get() * term.coefficient;
    if (term.factors.size() == 1 && !hasNames(rest) &&
        !rest.isMultipleOf(std::abs(term.coefficient)) &&
        makeMultiple(term.coefficient < 0 ? rest : -rest,
                     std::abs(term.coefficient)))
      return solve(zero, origin);
  }
  return false;
}

LogicalResult SizeSolver::equate(const Size &a, const Size &b,
                                 const Origin &origin) {
  equations.push_back({a, b, origin});
  return solvePending();
}

LogicalResult SizeSolver::requireEqual(const Size &a, const Size &b,
                                       const Origin &origin) {
  counts.push_back({a, b, origin});
  return solvePending();
}

LogicalResult SizeSolver::solvePending() {
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (std::vector<Relation> *list : {&equations, &counts}) {
      for (const Relation &relation : std::exchange(*list, {})) {
        const auto &[a, b, origin] = relation;
        FailureOr<bool> isSolved = solve(a - b, origin);
        if (failed(isSolved))
          return failure();
        if (Size zero = resolve(a - b); zero.getMin() > 0 || zero.getMax() < 0)
          return emitImpossible(origin, resolve(a), "", resolve(b));
        hasChanged |= *isSolved;
        if (!*isSolved)
          list->push_back(relation);
      }
    }
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Variants
//===----------------------------------------------------------------------===//

LogicalResult SizeSolver::pin(const Size &given, const Origin &origin,
                              StringRef why) {
  for (Size size; !(size = resolve(given)).isStatic();) {
    const Atom &symbol = *size.getSymbols().back();
    if (hasNames(size))
      return emitError(origin.loc)
             << origin.name << " has a named size that no argument gives";
    if (!picker)
      return emitError(origin.loc)
             << origin.name << " " << why
             << ", and so needs static shapes; run --fusion-specialize first";
    std::optional<int64_t> value = picker->pick(symbol);
    if (!value)
      return emitError(origin.loc)
             << origin.name << " " << why << ", so each size in "
             << toString(symbol.range)
             << " would need a compilation of its own; give one size, or a "
                "range of at most "
             << VariantPicker::maxVariants;
    pins.push_back(fmt::format("n{} = {} has a compilation of its own: {} {}",
                               symbol.id, *value, origin.name, why.str()));
    assign(symbol.id, *value);
  }
  return solvePending();
}

void SizeSolver::allowStretch(const Size &size, const Size &whole,
                              const Origin &origin) {
  stretches.push_back({size, whole, origin});
}

void SizeSolver::addAxis(const Size &axis, Operation *op) {
  if (!axis.isStatic() && seenAxes.insert(axis).second)
    axes.emplace_back(axis, op);
}

/// Makes `given`, which is at least `least`, either that or plainly more.
LogicalResult SizeSolver::decideAtMost(const Size &given, int64_t least,
                                       const Origin &origin) {
  Size size = resolve(given);
  if (size.isStatic() || size.getMin() > least || hasNames(size))
    return success();
  if (!picker->holds(least - size))
    return success(succeeded(assume(size - least - 1, origin)) &&
                   succeeded(solvePending()));
  if (failed(equate(size, least, origin)))
    return failure();
  return pin(size, origin, "has a size that may or may not be 0");
}

LogicalResult SizeSolver::settle() {
  for (const auto &[size, whole, origin] : std::exchange(stretches, {})) {
    auto isOpen = [&] {
      return resolve(size) != 1 && resolve(size - whole) != 0;
    };
    for (int64_t least : {0, 1})
      if (picker && isOpen() && resolve(size) != 0 && resolve(whole) != 1 &&
          failed(decideAtMost(size, least, origin)))
        return failure();
    bool mayBeOne = resolve(size).getMin() <= 1 && resolve(size).getMax() >= 1;
    if (isOpen() && (picker || !mayBeOne || resolve(whole) == 1) &&
        failed(equate(size, whole, origin)))
      return failure();
  }
  // Once the symbols are settled, so are most of their sums.
  for (const auto &[axis, origin] : axes)
    if (picker && getOnlySymbol(resolve(axis)) &&
        failed(decideAtMost(axis, 0, origin)))
      return failure();
  for (const auto &[axis, origin] : std::exchange(axes, {}))
    if (picker && failed(decideAtMost(axis, 0, origin)))
      return failure();

  while (!equations.empty()) {
    Relation first = equations.front();
    Size zero = resolve(first.a - first.b);
    if (failed(
            pin(zero.isStatic() ? zero : zero.getSymbols().back()->get(),
                first.origin,
                "needs sizes to be equal that are too intricate to compare")))
      return failure();
  }
  for (const auto &[a, b, origin] : std::exchange(bounds, {}))
    if (failed(requireAtMost(a, b, origin)))
      return failure();
  return success();
}

void SizeSolver::divideAt(const Size &given, int64_t bound) {
  Size size = resolve(given);
  if (getOnlySymbol(size) && size.getMin() <= bound && size.getMax() > bound)
    narrow(picker->holds(bound - size) ? bound - size : size - bound - 1);
}

void SizeSolver::divideByMultiple(const Size &given, int64_t factor,
                                  Operation *op) {
  Size size = resolve(given), rest = size.mod(factor);
  SizeSolver trial = *this;
  if (rest.isStatic() || !seenAxes.insert(-rest).second ||
      !trial.makeMultiple(size, factor))
    return;
  // The other variant refuses the multiples, so that a size has only one.
  if (picker->holds(-rest))
    makeMultiple(size, factor);
  else
    bounds.push_back({1, rest, {op->getLoc(), ""}});
}

ArrayAttr SizeSolver::getRequirements(MLIRContext *context) const {
  SetVector<Attribute> all;
  auto add = [&](const Size &a, const Size &b, const Origin &origin) {
    if (Size slack = resolve(b - a); slack.getMin() < 0)
      all.insert(RequirementAttr::get(context, slack, origin.name));
  };
  for (const auto &[a, b, origin] : bounds)
    add(a, b, origin);
  for (const auto &[a, b, origin] : counts) {
    add(a, b, origin);
    add(b, a, origin);
  }
  return ArrayAttr::get(context, all.getArrayRef());
}
