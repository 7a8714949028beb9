#include "RowMeans.h"

using namespace mlir;
using namespace fusion;

static FloatType getFloatType(Value tensor) {
  return cast<FloatType>(elementTypeOf(tensor));
}

static int countDigits(FloatType type) { return type.getFPMantissaWidth(); }

static Expr isFinite(Expr x) { return abs(x) < INFINITY; }

RowMeans::RowMeans(Value data, int64_t axis)
    : element(getFloatType(data)), axis(normalizeAxis(axis, data)),
      length(shapeOf(data)[this->axis]),
      lengthBits(std::ceil(std::log2(std::max(length, 1.0)))),
      // No sum of f16 values, or of their squares, overflows f32.
      share(element.isF16() ? 1 : std::ldexp(1, -lengthBits)) {}

Expr RowMeans::sum(Expr x) const {
  return x.reduce(ReduceKind::Sum, axis, /*whole=*/true).named("sum");
}

Expr RowMeans::getMeanSquare(Expr x) const {
  return sum(unroundedProduct(x, x * share)) * (1 / (length * share));
}

Expr RowMeans::getPlainMean(Expr x) const {
  return sum(unroundedProduct(x, x.constant(share))) / (length * share);
}

/// `x` with the low half of its digits cleared.
static Expr getHighHalf(Expr x) {
  ExprBuilder &b = x.getBuilder();
  FloatType type = getFloatType(x);
  RankedTensorType words = typeOf(x).clone(b.getIntegerType(type.getWidth()));
  Value bits = b.make<arith::BitcastOp>(words, Value(x));
  Value mask = b.splat(words, -std::ldexp(1, countDigits(type) / 2));
  Value kept = b.make<arith::AndIOp>(bits, mask);
  return b.make<arith::BitcastOp>(typeOf(x), kept);
}

/// Sums the high and the low halves of the elements apart. Each has digits to
/// spare, so where the row is flat, neither sum is rounded.
Mean RowMeans::getMeanByHalves(Expr x) const {
  Expr high = getHighHalf(x).named("high");
  Expr highSum = sum(unroundedProduct(high, x.constant(share)));
  Expr lowSum = sum((x - high).named("low"));
  Expr highMean = highSum / (length * share);
  Expr total = highMean + lowSum / length;
  // An infinity has no low half.
  Expr mean = select(isFinite(lowSum), total, highMean).named("mean");
  Expr excess = fma(lowSum, share, fma(mean, -length * share, highSum));
  return {mean, excess * (1 / (length * share))};
}

/// Corrects a rough mean by the mean of the distances from it, which are exact
/// where the row is flat.
Mean RowMeans::getMeanInTwoPasses(Expr x) const {
  Expr rough = getPlainMean(x).named("rough_mean");
  // A sum of the largest values may have been rounded up to infinity.
  double largest = APFloat::getLargest(getFloatType(x).getFloatSemantics())
                       .convertToDouble();
  Expr start = min(max(rough, -largest), largest).named("start");
  Expr distance = (x - start.spread(x, axis)).named("distance");
  // A share of the distances between tiny values would underflow.
  Expr isLarge = abs(start) > 1.0;
  Expr factor = select(isLarge, start.constant(share), 1.0);
  Expr total = sum(unroundedProduct(distance, factor.spread(x, axis)));
  Expr offset = (total / (factor * length)).named("offset");
  Expr corrected = start + offset;
  Expr mean = select(isFinite(offset), corrected, rough).named("mean");
  return {mean, offset - (mean - start)};
}

Mean RowMeans::getMean(Expr x) const {
  int digits = countDigits(getFloatType(x));
  if (countDigits(element) + lengthBits <= digits)
    return {getPlainMean(x).named("mean")};
  if (lengthBits <= digits / 2)
    return getMeanByHalves(x);
  return getMeanInTwoPasses(x);
}
