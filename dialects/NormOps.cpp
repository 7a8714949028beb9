// Shape rules and decompositions of the norms and softmax. Their reductions are
// `whole`, so a row's bits don't depend on the number of rows.

#include "RowMeans.h"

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

template <typename NormOp>
static Expr invertDeviation(NormOp op, Expr variance) {
  // An infinite variance would pass for a row of zeros. Times 0, it is NaN.
  return rsqrt(fma(variance, 0.0, variance + op.getEpsilon())).named("rstd");
}

/// Applies the weights to a normalized `y`, and rounds it.
template <typename NormOp>
static Expr applyWeights(NormOp op, Expr y, Value beta) {
  ExprBuilder &b = y.getBuilder();
  int64_t axis = normalizeAxis(op.getAxis(), y);
  if (!op.getGamma())
    return y.roundLike(op.getY());

  Expr gamma = b.wrap(op.getGamma()).roundLike(y);
  if (op.getZeroCenteredGamma())
    gamma = 1.0 + gamma;
  gamma = gamma.broadcast(y, axis);
  y = beta ? fma(y, gamma, b.wrap(beta).roundLike(y).broadcast(y, axis))
           : y * gamma;
  return y.roundLike(op.getY());
}

FailureOr<Shapes> LayerNormOp::inferResultShapes() {
  if (getWeights().size() > 2)
    return emitOpError() << "has " << getWeights().size()
                         << " weights, but takes at most gamma and beta";
  return inferNormShapes(*this);
}

SmallVector<Value> LayerNormOp::decompose(ExprBuilder &b) {
  Expr x = b.widen(getX());
  int64_t axis = getAxis();
  RowMeans means(getX(), axis);
  auto [mean, residual] = means.getMean(x);
  // Centering first keeps the variance of values far from zero from cancelling.
  Expr centered = (x - mean.spread(x, axis)).named("centered");
  Expr variance = means.getMeanSquare(centered);
  if (residual) {
    // What is left of a constant row's mean is only an error of its sums.
    residual = select(variance > 0.0, *residual, 0.0).named("residual");
    variance = fma(-*residual, *residual, variance);
  }
  Expr rstd = invertDeviation(*this, variance.named("variance"));
  Expr scale = rstd.spread(x, axis);
  Expr y = residual ? fma(centered, scale, (-*residual * rstd).spread(x, axis))
                    : centered * scale;
  return {applyWeights(*this, y.named("normalized"), getBeta()), mean, rstd};
}

FailureOr<Shapes> RmsNormOp::inferResultShapes() {
  return inferNormShapes(*this);
}

SmallVector<Value> RmsNormOp::decompose(ExprBuilder &b) {
  Expr x = b.widen(getX());
  Expr variance = RowMeans(getX(), getAxis()).getMeanSquare(x);
  Expr rstd = invertDeviation(*this, variance.named("variance"));
  Expr y = (x * rstd.spread(x, getAxis())).named("normalized");
  return {applyWeights(*this, y, /*beta=*/Value()), rstd};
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
