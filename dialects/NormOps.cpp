// Shape rules and decompositions of the norms and softmax. Their reductions are
// `whole`, so a row's bits don't depend on the number of rows.

#include "fusion/Dialect/ExprBuilder.h"

using namespace mlir;
using namespace fusion;

template <typename NormOp>
static FailureOr<Shapes> inferNormShapes(NormOp op) {
  Value x = op.getX();
  if (failed(verifyAxis(op, op.getAxis(), x)) ||
      failed(verifyElementType(op, "y", op.getY(), elementTypeOf(x))))
    return failure();
  if (!(op.getEpsilon() >= 0) || std::isinf(op.getEpsilon()))
    return op.emitOpError() << "epsilon is " << op.getEpsilon()
                            << ", but must be finite and not negative";

  int64_t axis = normalizeAxis(op.getAxis(), x);
  int64_t size = shapeOf(x)[axis];
  StringRef weightNames[] = {"gamma", "beta"};
  for (auto [name, weight] :
       llvm::zip(weightNames, op->getOperands().drop_front())) {
    if (rankOf(weight) != 1)
      return op.emitOpError()
             << name << " has rank " << rankOf(weight) << ", but needs rank 1";
    if (sizesConflict(shapeOf(weight)[0], size))
      return op.emitOpError()
             << name << " has " << shapeOf(weight)[0] << " elements, but axis "
             << axis << " of the input has " << size;
  }

  Shapes shapes{Shape(shapeOf(x))};
  for (Value statistic : op->getResults().drop_front()) {
    if (failed(verifyElementType(op,
                                 statistic == op.getRstd() ? "rstd" : "mean",
                                 statistic, getComputeType(elementTypeOf(x)))))
      return failure();
    shapes.push_back(dropAxes(x, axis));
  }
  return shapes;
}

/// Scales `x` to a root mean square of 1, then applies the weights. Returns
/// that, rounded, and the scale.
template <typename NormOp>
static std::pair<Expr, Expr> normalize(NormOp op, Expr x, Value beta) {
  ExprBuilder &b = x.getBuilder();
  int64_t axis = normalizeAxis(op.getAxis(), x);
  Expr variance =
      unroundedProduct(x, x).mean(axis, /*whole=*/true).named("variance");
  Expr rstd = rsqrt(variance + op.getEpsilon()).named("rstd");
  Expr y = (x * rstd.spread(x, axis)).named("normalized");
  if (!op.getGamma())
    return {y.roundLike(op.getY()), rstd};

  Expr gamma = b.wrap(op.getGamma()).roundLike(x);
  if (op.getZeroCenteredGamma())
    gamma = 1.0 + gamma;
  gamma = gamma.broadcast(x, axis);
  y = beta ? fma(y, gamma, b.wrap(beta).roundLike(x).broadcast(x, axis))
           : y * gamma;
  return {y.roundLike(op.getY()), rstd};
}

FailureOr<Shapes> LayerNormOp::inferResultShapes() {
  if (getWeights().size() > 2)
    return emitOpError() << "has " << getWeights().size()
                         << " weights, but takes at most gamma and beta";
  return inferNormShapes(*this);
}

SmallVector<Value> LayerNormOp::decompose(ExprBuilder &b) {
  Expr x = b.widen(getX());
  Expr mean = x.mean(getAxis(), /*whole=*/true).named("mean");
  // Centering first keeps the variance of values far from zero from cancelling.
  Expr centered = (x - mean.spread(x, getAxis())).named("centered");
  auto [y, rstd] = normalize(*this, centered, getBeta());
  return {y, mean, rstd};
}

FailureOr<Shapes> RmsNormOp::inferResultShapes() {
  return inferNormShapes(*this);
}

SmallVector<Value> RmsNormOp::decompose(ExprBuilder &b) {
  auto [y, rstd] = normalize(*this, b.widen(getX()), /*beta=*/Value());
  return {y, rstd};
}

template <typename OpT>
static FailureOr<Shapes> inferSoftmaxShapes(OpT op) {
  if (failed(verifyAxis(op, op.getAxis(), op.getX())))
    return failure();
  return Shapes{Shape(shapeOf(op.getX()))};
}

namespace {
struct SoftmaxTerms {
  Expr shifted, weight, total;
};
} // namespace

static SoftmaxTerms buildSoftmaxTerms(Expr x, int64_t axis) {
  // With the maximum subtracted, the exponential cannot overflow.
  Expr largest = x.reduce(ReduceKind::Max, axis, true).named("largest");
  Expr shifted = (x - largest.spread(x, axis)).named("shifted");
  Expr weight = fastExp(shifted).named("weight");
  Expr total = weight.reduce(ReduceKind::Sum, axis, true).named("total");
  return {shifted, weight, total};
}

FailureOr<Shapes> SoftmaxOp::inferResultShapes() {
  return inferSoftmaxShapes(*this);
}

SmallVector<Value> SoftmaxOp::decompose(ExprBuilder &b) {
  auto [shifted, weight, total] = buildSoftmaxTerms(b.widen(getX()), getAxis());
  Expr inverse = fastReciprocal(total).named("inverse");
  return {(weight * inverse.spread(weight, getAxis())).roundLike(getY())};
}

FailureOr<Shapes> LogSoftmaxOp::inferResultShapes() {
  return inferSoftmaxShapes(*this);
}

SmallVector<Value> LogSoftmaxOp::decompose(ExprBuilder &b) {
  auto [shifted, weight, total] = buildSoftmaxTerms(b.widen(getX()), getAxis());
  Expr logTotal = log(total).named("log_total");
  return {(shifted - logTotal.spread(shifted, getAxis())).roundLike(getY())};
}
