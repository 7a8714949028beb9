#include "fusion/Dialect/AttentionBuilder.h"
#include "fusion/Dialect/DotBuilder.h"

using namespace mlir;
using namespace fusion;

using arith::CmpIPredicate;

static constexpr int64_t queryAxis = 2, keyAxis = 3;

//===----------------------------------------------------------------------===//
// The formulas
//===----------------------------------------------------------------------===//

Sizes AttentionBuilder::getScoreSizes() {
  Sizes sizes = sizesOf(op.getQ());
  sizes.back() = sizeOf(op.getK(), -2);
  return sizes;
}

std::optional<double> AttentionBuilder::getStaticScale() {
  Size depth = Size::max(sizeOf(op.getQ(), -1), 1);
  if (op.getScale() || !depth.isStatic())
    return op.getScale();
  return 1 / std::sqrt(depth.getConstant());
}

Expr AttentionBuilder::getScale(Expr like) {
  if (std::optional<double> scale = getStaticScale())
    return like.constant(*scale);
  return rsqrt(b.size(Size::max(sizeOf(op.getQ(), -1), 1), getSumType()))
      .broadcast(like);
}

Expr AttentionBuilder::finishScores(Expr products,
                                    std::optional<Expr> &capped) {
  Expr x = products, factor = getScale(products);
  if (std::optional<double> cap = op.getSoftcap()) {
    capped = x = tanh(x * factor * (1 / *cap)).named("capped");
    factor = x.constant(*cap);
  }
  Value bias = op.getBias();
  return (bias ? fma(x, factor, b.wrap(bias).roundLike(x)) : x * factor)
      .named("score");
}

std::optional<Expr> AttentionBuilder::drawFactors(Expr like) {
  std::optional<double> p = op.getP();
  if (p.value_or(0) == 0)
    return std::nullopt;
  return b.make<DropoutOp>(typeOf(like), typeOf(like).clone(b.getI1Type()),
                           Value(like.constant(1)), op.getSeed(),
                           /*runtime_p=*/Value(), b.getF64FloatAttr(*p));
}

/// What to subtract from logarithms whose largest or whose total is `top`.
static Expr getShift(Expr top) {
  return select(isEqual(top, -INFINITY), top.constant(0), top);
}

static Expr exp(Expr x) { return x.getBuilder().make<math::ExpOp>(Value(x)); }

AttentionBuilder::Softmax AttentionBuilder::takeSoftmax(Expr logs,
                                                        int64_t axis) {
  Expr shift =
      getShift(logs.reduce(ReduceKind::Max, axis, true).named("largest"));
  Expr weights = exp(logs - shift.spread(logs, axis)).named("weight");
  Expr total = weights.reduce(ReduceKind::Sum, axis, true).named("total");
  Expr inverse = 1.0 / total;
  inverse = select(isEqual(total, 0.0), total, inverse).named("inverse");
  return {weights, inverse, shift + log(total)};
}

SmallVector<Value> AttentionBuilder::buildForward() {
  Expr scores = multiply(op.getQ(), op.getK());
  // A positive factor keeps the order of the scores, so it can wait.
  double scale = getStaticScale().value_or(0);
  if (std::optional<Expr> capped; isInvariant || op.getBias() ||
                                  op.getSoftcap() ||
                                  !(scale > 1e-20 && scale < 1e20)) {
    scores = finishScores(scores, capped);
    scale = 1;
  }
  auto [y, lse] = average(scores, scale, drawFactors(scores));
  return {y.roundLike(op.getQ()), lse};
}

SmallVector<Value>
AttentionBuilder::buildBackward(AttentionBackwardOp backward) {
  Value q = op.getQ(), k = op.getK(), dy = backward.getDy();
  std::optional<Expr> capped;
  Expr scores = finishScores(multiply(q, k), capped);
  Expr logs =
      scores - getShift(b.wrap(backward.getLse())).spread(scores, keyAxis);
  // Under a mask such as -1e38 throughout a row, `lse` has lost the row's sum
  // to rounding.
  if (op.getBias()) {
    Expr lost = average(logs, /*scale=*/1, /*factors=*/std::nullopt).lse;
    logs = logs - getShift(lost).spread(logs, keyAxis);
  }
  Expr weights = exponentiate(logs).named("weight");

  // A softmax's gradient is less its average by the weights, which `y` gives.
  Expr mean = unroundedProduct(b.widen(dy), b.widen(backward.getY()))
                  .reduce(ReduceKind::Sum, -1, true);
  if (Value dlse = backward.getDlse())
    mean = mean - b.wrap(dlse);
  Expr kept = weights, dweights = multiply(dy, op.getV());
  if (std::optional<Expr> factors = drawFactors(weights)) {
    kept = kept * *factors;
    dweights = dweights * *factors;
  }
  Expr dscores =
      weights * (dweights - mean.named("mean").spread(scores, keyAxis));
  Expr dproducts = dscores.named("dscore") * getScale(dscores);
  if (capped)
    dproducts = dproducts * fma(-*capped, *capped, 1.0);

  Expr dv = sumOverQueries(kept, dy), dk = sumOverQueries(dproducts, q);
  SmallVector<Value> gradients{sumOverKeys(dproducts, k).roundLike(q),
                               dk.roundLike(q), dv.roundLike(q)};
  if (backward.getDbias())
    gradients.push_back(dscores.roundLike(op.getBias()));
  return gradients;
}

SmallVector<Value> AttentionBuilder::build() {
  auto backward = dyn_cast<AttentionBackwardOp>(op.getOperation());
  return backward ? buildBackward(backward) : buildForward();
}

//===----------------------------------------------------------------------===//
// Their sums, as dots
//===----------------------------------------------------------------------===//

template <typename OpT, typename... Predicate>
static Expr apply(Expr x, Expr y, Predicate... predicate) {
  return x.getBuilder().make<OpT>(predicate..., Value(x), Value(y));
}

Expr AttentionBuilder::getPositions(Value like, int64_t axis) {
  return b.make<IotaOp>(typeOf(like).clone(b.getI64Type()), /*like=*/Value(),
                        axis);
}

Expr AttentionBuilder::getLengths(Value like) {
  Expr keys = b.size(sizeOf(op.getK(), -2), b.getI64Type());
  Value given = op.getLengths();
  if (!given)
    return keys.broadcast(like);
  Expr wide =
      b.make<arith::ExtSIOp>(typeOf(given).clone(b.getI64Type()), given);
  Expr some = apply<arith::MaxSIOp>(wide, wide.constant(0));
  return apply<arith::MinSIOp>(some, keys.broadcast(some)).broadcast(like, 0);
}

/// Zero weights would not hide a NaN.
Expr AttentionBuilder::clearUnused(Value keys) {
  if (!op.getLengths())
    return b.wrap(keys);
  Expr position = getPositions(keys, -2);
  return select(
      apply<arith::CmpIOp>(position, getLengths(keys), CmpIPredicate::slt),
      b.wrap(keys), 0.0);
}

Expr AttentionBuilder::hide(Expr logs) {
  Expr length = getLengths(logs), key = getPositions(logs, keyAxis);
  Expr queries = b.size(sizeOf(logs, queryAxis), b.getI64Type());
  Expr first = apply<arith::SubIOp>(length, queries.broadcast(logs));
  Expr position = apply<arith::AddIOp>(first, getPositions(logs, queryAxis));
  Expr age = apply<arith::SubIOp>(position, key);
  auto require = [&](Expr x, CmpIPredicate predicate, Expr y) {
    logs = select(apply<arith::CmpIOp>(x, y, predicate), logs, -INFINITY);
  };
  if (op.getCausal())
    require(age, CmpIPredicate::sge, age.constant(0));
  else if (op.getLengths())
    require(key, CmpIPredicate::slt, length);
  if (std::optional<int64_t> window = op.getWindow())
    require(age, CmpIPredicate::slt,
            age.constant(std::min(*window, SizeRange::limit)));
  return logs;
}

/// With the queries of all heads that share a key head as one axis.
Expr AttentionBuilder::groupHeads(Expr rows) {
  Sizes sizes = sizesOf(rows);
  Size keyHeads = sizeOf(op.getK(), 1);
  if (keyHeads == sizes[1])
    return rows;
  sizes[queryAxis] *= sizes[1].floorDiv(Size::max(keyHeads, 1));
  sizes[1] = keyHeads;
  return rows.reshapeTo(sizes);
}

static DotAxes contracting(int64_t a, int64_t b) {
  return {{{0, 1}, {a}}, {{0, 1}, {b}}};
}

Expr AttentionBuilder::multiply(Value rows, Value keys) {
  Expr grouped = groupHeads(b.wrap(rows));
  return dot(grouped, clearUnused(keys), contracting(3, 3), getSumType())
      .reshapeTo(getScoreSizes());
}

AttentionBuilder::Average
AttentionBuilder::average(Expr scores, double scale,
                          std::optional<Expr> factors) {
  auto [weights, inverse, lse] = takeSoftmax(hide(scores * scale), keyAxis);
  Expr sums = sumOverKeys(factors ? weights * *factors : weights, op.getV());
  return {sums * inverse.spread(sums, -1), lse};
}

Expr AttentionBuilder::exponentiate(Expr logs) { return exp(hide(logs)); }

Expr AttentionBuilder::sumOverKeys(Expr weights, Value keys) {
  Sizes sizes = sizesOf(weights);
  sizes.back() = sizeOf(keys, -1);
  Expr grouped = groupHeads(weights);
  return dot(grouped, b.widen(clearUnused(keys)), contracting(3, 2),
             getSumType())
      .reshapeTo(sizes);
}

Expr AttentionBuilder::sumOverQueries(Expr weights, Value rows) {
  Expr grouped = groupHeads(weights);
  return dot(grouped, groupHeads(b.widen(rows)), contracting(2, 2),
             getSumType());
}
