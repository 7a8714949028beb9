// Shape rules and index maps of the ops that hold formulas.

#include "fusion/Dialect/Ops.h"

using namespace mlir;
using namespace fusion;

/// The shape that `op` declares, which no operand gives.
static FailureOr<Shapes> getNamedShape(Operation *op) {
  Value result = op->getResult(0);
  if (!hasSizes(typeOf(result)))
    return op->emitOpError() << "has a '?' in its result, but needs "
                                "#fusion.sizes to say what that is";
  return Shapes{Shape(shapeOf(result))};
}

FailureOr<Shapes> CastOp::inferResultShapes() {
  return Shapes{Shape(shapeOf(getX()))};
}

FailureOr<Shapes> SplatOp::inferResultShapes() {
  if (!isa<SplatElementsAttr>(getValue()) ||
      getValue().getElementType() != elementTypeOf(getY()))
    return emitOpError()
           << "needs one dense value of its result's element type";
  return getNamedShape(*this);
}

SplatElementsAttr fusion::getSplat(Value value) {
  if (auto splat = value.getDefiningOp<SplatOp>())
    return cast<SplatElementsAttr>(splat.getValue());
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  return constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
}

FailureOr<Shapes> SizeOp::inferResultShapes() { return Shapes{Shape()}; }

/// The operand's shape, but for `axis`, whose size the result declares.
static FailureOr<Shapes> inferResizedShape(Operation *op, int64_t axis) {
  Value x = op->getOperand(0), y = op->getResult(0);
  if (failed(verifyElementType(op, "the result", y, elementTypeOf(x))) ||
      failed(verifyAxis(op, axis, x)) || failed(getNamedShape(op)))
    return failure();
  Shape shape(shapeOf(x));
  shape[normalizeAxis(axis, x)] = ShapedType::kDynamic;
  return Shapes{shape};
}

FailureOr<Shapes> SliceAtOp::inferResultShapes() {
  if (getStep() < 1)
    return emitOpError() << "step is " << getStep()
                         << ", but must be at least 1";
  return inferResizedShape(*this, getAxis());
}

Coordinates SliceAtOp::mapToOperand(const Coordinates &at) {
  Coordinates mapped = at;
  IndexExpr &position = mapped[normalizeAxis(getAxis(), getX())];
  position = position * getStep() + getFrom();
  return mapped;
}

FailureOr<Shapes> PadAtOp::inferResultShapes() {
  if (getInterior() < 0 || getInterior() > SizeRange::limit)
    return emitOpError() << "interior is " << getInterior()
                         << ", but must be from 0 to 2^48";
  return inferResizedShape(*this, getAxis());
}
