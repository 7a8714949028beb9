// Upstream's elementwise ops, and the compiler's own.
//
// An f64 has over twice the digits of an f32, so +, -, *, / and sqrt give the
// same when rounded through it as when rounded once. Where upstream leaves a
// result undefined, one is chosen here, and nothing traps.

#include "Evaluation.h"

#include <cstring>

using namespace mlir;
using namespace fusion;
using namespace fusion::reference;

/// `a + b`, where an inexact sum goes to the neighbour whose last bit is odd.
/// Rounding that to a narrower type gives what rounding the exact sum would.
static double addRoundingToOdd(double a, double b) {
  double sum = a + b;
  double bPart = sum - a;
  double lost = (a - (sum - bPart)) + (b - bPart);
  if (!std::isfinite(sum) || lost == 0 || std::bit_cast<uint64_t>(sum) & 1)
    return sum;
  return std::nextafter(sum, lost * INFINITY);
}

static bool givesF64(const Evaluation &e) {
  return e.results[0].getType().element == ElementType::F64;
}

static void evaluateFma(math::FmaOp, Evaluation &e) {
  // The product of two narrower numbers is exact.
  mapElements(e, [isF64 = givesF64(e)](double a, double b, double c) {
    return isF64 ? std::fma(a, b, c) : addRoundingToOdd(a * b, c);
  });
}

template <typename Integer>
static void convertToFloat(Operation *, Evaluation &e) {
  mapElements(e, [isF64 = givesF64(e)](Integer x) {
    Integer low = x & 0xffffffff;
    return isF64 ? static_cast<double>(x)
                 : addRoundingToOdd(static_cast<double>(x - low),
                                    static_cast<double>(low));
  });
}

/// Saturates, and takes NaN to 0.
template <typename Integer>
static void convertToInteger(Operation *op, Evaluation &e) {
  constexpr bool isSigned = std::is_signed_v<Integer>;
  int bits = elementTypeOf(op->getResult(0)).getIntOrFloatBitWidth() - isSigned;
  double end = std::ldexp(1, bits);
  auto largest = static_cast<Integer>(llvm::maskTrailingOnes<uint64_t>(bits));
  mapElements(e, [=](double x) -> Integer {
    if (std::isnan(x))
      return 0;
    return x >= end ? largest
                    : static_cast<Integer>(std::max(x, isSigned ? -end : 0));
  });
}

static Status evaluateTruncF(arith::TruncFOp op, Evaluation &e) {
  auto nearest = arith::RoundingMode::to_nearest_even;
  if (op.getRoundingmode().value_or(nearest) != nearest)
    return makeError("only rounding to nearest even is defined");
  mapElements(e, [](double x) { return x; });
  return {};
}

static void evaluateSaturate(SaturateOp, Evaluation &e) {
  double largest = getFloatFormat(e.results[0].getType().element)->getLargest();
  mapElements(e, [=](double x) { return std::clamp(x, -largest, largest); });
}

static Status evaluateConstant(arith::ConstantOp op, Evaluation &e) {
  auto value = dyn_cast<DenseElementsAttr>(op.getValue());
  if (!value)
    return makeError("the value must be written as dense<...>");
  std::span<char> data = e.results[0].getData<char>();
  if (value.getElementType().isInteger(1)) {
    llvm::copy(value.getValues<bool>(), data.begin());
    return {};
  }
  // A splat holds one element.
  ArrayRef<char> raw = value.getRawData();
  for (size_t offset = 0; offset < data.size(); offset += raw.size())
    llvm::copy(raw, &data[offset]);
  return {};
}

static void evaluateSelect(arith::SelectOp, Evaluation &e) {
  std::span<const uint8_t> condition = e.operands[0]->getData<uint8_t>();
  size_t width = getByteWidth(e.results[0].getType().element);
  for (size_t i = 0; i < condition.size(); ++i)
    std::memcpy(&e.results[0].getBytes()[i * width],
                &e.operands[condition[i] ? 1 : 2]->getBytes()[i * width],
                width);
}

static void evaluateCmpF(arith::CmpFOp op, Evaluation &e) {
  mapElements(e, [predicate = op.getPredicate()](double a, double b) {
    return arith::applyCmpPredicate(predicate, APFloat(a), APFloat(b));
  });
}

static void evaluateCmpI(arith::CmpIOp op, Evaluation &e) {
  // Extending the sign keeps the unsigned order too.
  mapElements(e, [predicate = op.getPredicate()](int64_t a, int64_t b) {
    return arith::applyCmpPredicate(predicate, APInt(64, a), APInt(64, b));
  });
}

static int64_t negate(int64_t x) {
  return static_cast<int64_t>(-static_cast<uint64_t>(x));
}

// Dividing by 0 gives 0 and leaves all as the remainder. Overflow wraps.
template <typename Integer>
static Integer divide(Integer a, Integer b) {
  if constexpr (std::is_signed_v<Integer>)
    if (b == -1)
      return negate(a);
  return b == 0 ? 0 : a / b;
}

template <typename Integer>
static Integer takeRemainder(Integer a, Integer b) {
  return a - static_cast<uint64_t>(divide(a, b)) * b;
}

template <typename Integer>
static Integer divideUp(Integer a, Integer b) {
  bool fallsShort = b != 0 && takeRemainder(a, b) != 0 && (a > 0) == (b > 0);
  return divide(a, b) + fallsShort;
}

static int64_t divideDown(int64_t a, int64_t b) {
  bool overshoots = b != 0 && takeRemainder(a, b) != 0 && (a > 0) != (b > 0);
  return divide(a, b) - overshoots;
}

static void defineIntegerOps(Definitions &d) {
  using namespace arith;
  using S = int64_t;
  using U = uint64_t;
  d.addElementwise<AddIOp>([](U a, U b) { return a + b; });
  d.addElementwise<SubIOp>([](U a, U b) { return a - b; });
  d.addElementwise<MulIOp>([](U a, U b) { return a * b; });
  d.addElementwise<DivSIOp>(divide<S>);
  d.addElementwise<DivUIOp>(divide<U>);
  d.addElementwise<RemSIOp>(takeRemainder<S>);
  d.addElementwise<RemUIOp>(takeRemainder<U>);
  d.addElementwise<CeilDivSIOp>(divideUp<S>);
  d.addElementwise<CeilDivUIOp>(divideUp<U>);
  d.addElementwise<FloorDivSIOp>(divideDown);
  d.addElementwise<AndIOp>([](U a, U b) { return a & b; });
  d.addElementwise<OrIOp>([](U a, U b) { return a | b; });
  d.addElementwise<XOrIOp>([](U a, U b) { return a ^ b; });
  // A shift by the width or more moves every bit out.
  d.addElementwise<ShLIOp>([](U a, U n) { return n < 64 ? a << n : 0; });
  d.addElementwise<ShRUIOp>([](U a, U n) { return n < 64 ? a >> n : 0; });
  d.addElementwise<ShRSIOp>([](S a, U n) { return a >> std::min<U>(n, 63); });
  d.addElementwise<MaxSIOp>([](S a, S b) { return std::max(a, b); });
  d.addElementwise<MaxUIOp>([](U a, U b) { return std::max(a, b); });
  d.addElementwise<MinSIOp>([](S a, S b) { return std::min(a, b); });
  d.addElementwise<MinUIOp>([](U a, U b) { return std::min(a, b); });
  d.addElementwise<math::AbsIOp>([](S x) { return x < 0 ? negate(x) : x; });
  d.add<CmpIOp>(evaluateCmpI);
}

static void defineFloatOps(Definitions &d) {
  using namespace arith;
  using F = double;
  d.addElementwise<AddFOp>([](F a, F b) { return a + b; });
  d.addElementwise<SubFOp>([](F a, F b) { return a - b; });
  d.addElementwise<MulFOp>([](F a, F b) { return a * b; });
  d.addElementwise<DivFOp>([](F a, F b) { return a / b; });
  d.addElementwise<RemFOp>([](F a, F b) { return std::fmod(a, b); });
  d.addElementwise<NegFOp>([](F x) { return -x; });
  d.addElementwise<MaximumFOp>(maximum);
  d.addElementwise<MinimumFOp>(minimum);
  d.addElementwise<MaxNumFOp>([](F a, F b) {
    return std::isunordered(a, b) ? std::fmax(a, b) : maximum(a, b);
  });
  d.addElementwise<MinNumFOp>([](F a, F b) {
    return std::isunordered(a, b) ? std::fmin(a, b) : minimum(a, b);
  });
  d.add<CmpFOp>(evaluateCmpF);

  using namespace math;
  d.addElementwise<ExpOp>([](F x) { return std::exp(x); });
  d.addElementwise<ExpM1Op>([](F x) { return std::expm1(x); });
  d.addElementwise<LogOp>([](F x) { return std::log(x); });
  d.addElementwise<Log1pOp>([](F x) { return std::log1p(x); });
  d.addElementwise<SqrtOp>([](F x) { return std::sqrt(x); });
  d.addElementwise<RsqrtOp>([](F x) { return 1 / std::sqrt(x); });
  d.addElementwise<PowFOp>([](F a, F b) { return std::pow(a, b); });
  d.addElementwise<TanhOp>([](F x) { return std::tanh(x); });
  d.addElementwise<ErfOp>([](F x) { return std::erf(x); });
  d.addElementwise<SinOp>([](F x) { return std::sin(x); });
  d.addElementwise<CosOp>([](F x) { return std::cos(x); });
  d.addElementwise<Exp2Op>([](F x) { return std::exp2(x); });
  d.addElementwise<Log2Op>([](F x) { return std::log2(x); });
  d.addElementwise<Log10Op>([](F x) { return std::log10(x); });
  d.addElementwise<TanOp>([](F x) { return std::tan(x); });
  d.addElementwise<AsinOp>([](F x) { return std::asin(x); });
  d.addElementwise<AcosOp>([](F x) { return std::acos(x); });
  d.addElementwise<AtanOp>([](F x) { return std::atan(x); });
  d.addElementwise<SinhOp>([](F x) { return std::sinh(x); });
  d.addElementwise<CoshOp>([](F x) { return std::cosh(x); });
  d.addElementwise<AsinhOp>([](F x) { return std::asinh(x); });
  d.addElementwise<AcoshOp>([](F x) { return std::acosh(x); });
  d.addElementwise<AtanhOp>([](F x) { return std::atanh(x); });
  d.addElementwise<ErfcOp>([](F x) { return std::erfc(x); });
  d.addElementwise<TruncOp>([](F x) { return std::trunc(x); });
  d.addElementwise<Atan2Op>([](F a, F b) { return std::atan2(a, b); });
  d.addElementwise<CopySignOp>([](F a, F b) { return std::copysign(a, b); });
  d.addElementwise<AbsFOp>([](F x) { return std::abs(x); });
  d.addElementwise<FloorOp>([](F x) { return std::floor(x); });
  d.addElementwise<CeilOp>([](F x) { return std::ceil(x); });
  d.addElementwise<RoundEvenOp>([](F x) { return std::nearbyint(x); });
  d.add<FmaOp>(evaluateFma);

  d.add<ApproxOp>([](ApproxOp op, Evaluation &e) {
    bool isExp2 = op.getKind() == ApproxKind::Exp2;
    mapElements(e, [=](F x) { return isExp2 ? std::exp2(x) : 1 / x; });
  });
}

static void defineCasts(Definitions &d) {
  using namespace arith;
  d.addElementwise<ExtFOp>([](double x) { return x; });
  d.addElementwise<ExtSIOp>([](int64_t x) { return x; });
  d.addElementwise<ExtUIOp>([](uint64_t x) { return x; });
  d.addElementwise<TruncIOp>([](int64_t x) { return x; });
  d.add<TruncFOp>(evaluateTruncF);
  d.add<SaturateOp>(evaluateSaturate);
  d.add<SIToFPOp>(convertToFloat<int64_t>);
  d.add<UIToFPOp>(convertToFloat<uint64_t>);
  d.add<FPToSIOp>(convertToInteger<int64_t>);
  d.add<FPToUIOp>(convertToInteger<uint64_t>);
}

void reference::defineElementwiseOps(Definitions &definitions) {
  definitions.add<arith::ConstantOp>(evaluateConstant);
  definitions.add<arith::SelectOp>(evaluateSelect);
  defineIntegerOps(definitions);
  defineFloatOps(definitions);
  defineCasts(definitions);
}
