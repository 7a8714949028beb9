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
      length(sizeOf(data, axis)),
      lengthBits(llvm::Log2_64_Ceil(std::max<int64_t>(length.getMax(), 1))) {}

/// `x` without its lowest `digits`.
static Expr clearDigits(Expr x, int digits) {
  ExprBuilder &b = x.getBuilder();
  RankedTensorType words =
      typeOf(x).clone(b.getIntegerType(getFloatType(x).getWidth()));
  Value bits = b.make<arith::BitcastOp>(words, Value(x));
  Value mask = b.splat(words, -std::ldexp(1, digits));
  Value kept = b.make<arith::AndIOp>(bits, mask);
  return b.make<arith::BitcastOp>(typeOf(x), kept);
}

Expr RowMeans::get(Factor factor, Expr like) const {
  auto pick = [&](auto count, auto share) {
    if (factor == Factor::Length || factor == Factor::Share)
      return factor == Factor::Length ? count : share;
    return factor == Factor::Weight ? count * share : 1 / (count * share);
  };
  // No sum of f16 values, or of their squares, overflows f32.
  if (length.isStatic())
    return like.constant(
        pick(static_cast<double>(length.getConstant()),
             element.isF16() ? 1 : std::ldexp(1, -lengthBits)));

  ExprBuilder &b = like.getBuilder();
  FloatType type = getFloatType(like);
  Expr count = b.size(length, type);
  if (element.isF16())
    return pick(count, count.constant(1)).broadcast(like);
  Expr power = clearDigits(b.size(Size::max(2 * length - 1, 1), type),
                           countDigits(type) - 1);
  return pick(count, 1 / power).broadcast(like);
}

Expr RowMeans::sum(Expr x) const {
  return x.reduce(ReduceKind::Sum, axis, /*whole=*/true).named("sum");
}

Expr RowMeans::getMeanSquare(Expr x) const {
  Expr total = sum(unroundedProduct(x, x * get(Factor::Share, x)));
  return total * get(Factor::InverseWeight, total);
}

Expr RowMeans::getPlainMean(Expr x) const {
  Expr total = sum(unroundedProduct(x, get(Factor::Share, x)));
  return total / get(Factor::Weight, total);
}

/// Sums the high and the low halves of the elements apart. Each has digits to
/// spare, so where the row is flat, neither sum is rounded.
Mean RowMeans::getMeanByHalves(Expr x) const {
  Expr high = clearDigits(x, countDigits(getFloatType(x)) / 2).named("high");
  Expr highSum = sum(unroundedProduct(high, get(Factor::Share, x)));
  Expr lowSum = sum((x - high).named("low"));
  Expr highMean = highSum / get(Factor::Weight, highSum);
  Expr total = highMean + lowSum / get(Factor::Length, lowSum);
  // An infinity has no low half.
  Expr mean = select(isFinite(lowSum), total, highMean).named("mean");
  Expr ofHigh = fma(-mean, get(Factor::Weight, mean), highSum);
  Expr excess = fma(lowSum, get(Factor::Share, mean), ofHigh);
  return {mean, excess * get(Factor::InverseWeight, mean)};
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
  Expr factor = select(isLarge, get(Factor::Share, start), 1.0);
  Expr total = sum(unroundedProduct(distance, factor.spread(x, axis)));
  Expr offset =
      (total / (factor * get(Factor::Length, factor))).named("offset");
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
