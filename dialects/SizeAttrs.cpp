// Sizes as text, and as the encoding of a tensor type.

#include "fusion/Dialect/Ops.h"

using namespace mlir;
using namespace fusion;

llvm::hash_code fusion::hash_value(const Size &size) {
  llvm::hash_code hash = llvm::hash_value(size.getConstant());
  for (const auto &[coefficient, factors] : size.getTerms())
    for (const auto &atom : factors)
      hash = llvm::hash_combine(hash, coefficient, atom->id, atom->a, atom->b);
  return hash;
}

llvm::hash_code fusion::hash_value(const Sizes &sizes) {
  return llvm::hash_combine_range(sizes);
}

static FailureOr<Size> parseSymbol(AsmParser &parser, uint32_t id) {
  SizeRange range;
  SMLoc start = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalLSquare()) &&
      (parser.parseInteger(range.min) || parser.parseComma() ||
       parser.parseInteger(range.max) || parser.parseRSquare()))
    return failure();
  if (range.min < 0 || range.min > range.max || range.max > SizeRange::limit)
    return parser.emitError(start)
           << "a range needs 0 <= least <= most <= 2^48";
  return Size::symbol(id, range);
}

static FailureOr<Size> parseFactor(AsmParser &parser) {
  SMLoc start = parser.getCurrentLocation();
  StringRef name;
  if (failed(parser.parseOptionalKeyword(&name))) {
    int64_t number = 0;
    if (parser.parseInteger(number))
      return failure();
    return Size(number);
  }
  if (uint16_t id = 0;
      name.starts_with("n") && !name.drop_front().getAsInteger(10, id))
    return parseSymbol(parser, id);
  if (!llvm::is_contained({"div", "mod", "min", "max"}, name))
    return parser.emitError(start)
           << "found '" << name
           << "', but needs a number, a name such as n0, div, mod, min or max";

  if (parser.parseLParen())
    return failure();
  FailureOr<Size> a = parseSize(parser);
  if (failed(a) || parser.parseComma())
    return failure();
  FailureOr<Size> b = parseSize(parser);
  if (failed(b) || parser.parseRParen())
    return failure();
  if (name == "min" || name == "max")
    return name == "min" ? Size::min(*a, *b) : Size::max(*a, *b);
  if (b->getMin() < 1)
    return parser.emitError(start) << "the divisor must always be positive";
  return name == "div" ? a->floorDiv(*b) : a->mod(*b);
}

FailureOr<Size> fusion::parseSize(AsmParser &parser) {
  Size sum;
  for (bool isFirst = true;; isFirst = false) {
    Size term = succeeded(parser.parseOptionalMinus()) ? -1 : 1;
    if (term == 1 && !isFirst && failed(parser.parseOptionalPlus()))
      return sum;
    do {
      FailureOr<Size> factor = parseFactor(parser);
      if (failed(factor))
        return failure();
      term *= *factor;
    } while (succeeded(parser.parseOptionalStar()));
    sum += term;
  }
}

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  Sizes sizes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     [&]() -> ParseResult {
                                       FailureOr<Size> size = parseSize(parser);
                                       sizes.push_back(size.value_or(0));
                                       return LogicalResult(size);
                                     }))
    return nullptr;
  return get(parser.getContext(), sizes);
}

void SizesAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(getValues(), printer, [&](const Size &size) {
    printer << toString(size, /*withRanges=*/true);
  });
  printer << ">";
}

LogicalResult
SizesAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                          function_ref<InFlightDiagnostic()> emitError) const {
  size_t unknowns = llvm::count(shape, ShapedType::kDynamic);
  if (unknowns == getValues().size() && unknowns > 0)
    return success();
  return emitError() << "the shape " << formatShape(shape) << " has "
                     << unknowns << " '?', but its encoding has "
                     << getValues().size() << " sizes";
}
