// Shape rules and decompositions of the FP8 conversions.

#include "fusion/Dialect/ExprBuilder.h"

using namespace mlir;
using namespace fusion;

FailureOr<Shapes> QuantizeOp::inferResultShapes() {
  return Shapes{Shape(shapeOf(getX())), Shape()};
}

SmallVector<Value> QuantizeOp::decompose(ExprBuilder &b) {
  Expr x = b.wrap(getX()).castTo(b.getF32Type());
  Expr scaled = x * b.wrap(getScale()).broadcast(x);
  Expr q = b.make<SaturateOp>(getQ().getType(), scaled).named("q");
  if (countOf(x) == 0)
    return {q, b.splat(getAmax().getType(), 0)};
  auto axes = llvm::to_vector(llvm::seq(rankOf(x)));
  Expr amax = abs(x).reduce(ReduceKind::Max, axes).named("amax");
  return {q, countOf(x).getMin() > 0 ? amax : max(amax, 0.0)};
}

FailureOr<Shapes> DequantizeOp::inferResultShapes() {
  return Shapes{Shape(shapeOf(getQ()))};
}

SmallVector<Value> DequantizeOp::decompose(ExprBuilder &b) {
  Expr q = b.wrap(getQ()).castTo(getComputeType(elementTypeOf(getY())));
  Expr factor = b.wrap(getScaleInv()).roundLike(q);
  return {(q * factor.broadcast(q)).roundLike(getY())};
}
