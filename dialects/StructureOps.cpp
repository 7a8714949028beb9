// Shape rules and index maps of the structure ops.

#include "fusion/Dialect/Ops.h"
#include "mlir/IR/Builders.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace fusion;

static constexpr int64_t unknown = ShapedType::kDynamic;

static LogicalResult verifyKeepsElementType(Operation *op) {
  return verifyElementType(op, "the result", op->getResult(0),
                           elementTypeOf(op->getOperand(0)));
}

/// The declared shape of `op`'s result, refined by its `like` operand.
static FailureOr<Shape> getRequestedShape(Operation *op, Value like) {
  ArrayRef<int64_t> declared = shapeOf(op->getResult(0));
  if (!like)
    return Shape(declared);
  if (std::optional<Shape> merged = mergeShapes(declared, shapeOf(like)))
    return *merged;
  return op->emitOpError() << "result has shape " << formatShape(declared)
                           << ", but its 'like' operand has "
                           << formatShape(shapeOf(like));
}

static LogicalResult emitNeedsLike(Operation *op, size_t axis) {
  return op->emitOpError() << "nothing gives the size of result axis " << axis
                           << ", which is '?'; add a 'like' operand";
}

FailureOr<Shapes> BroadcastOp::inferResultShapes() {
  FailureOr<Shape> shape = getRequestedShape(*this, getLike());
  if (failed(shape) || failed(verifyKeepsElementType(*this)))
    return failure();
  ArrayRef<int64_t> dims = getDims();
  if (std::ssize(dims) != rankOf(getX()))
    return emitOpError() << "dims has " << dims.size()
                         << " entries, but needs one for each of the operand's "
                         << rankOf(getX()) << " axes";

  for (auto [axis, dim, size] : llvm::enumerate(dims, shapeOf(getX()))) {
    if (dim < 0 || dim >= rankOf(getY()))
      return emitOpError() << "dims names axis " << dim
                           << ", but the result has rank " << rankOf(getY());
    if (axis > 0 && dim <= dims[axis - 1])
      return emitOpError() << "dims must ascend, but " << dim << " follows "
                           << dims[axis - 1] << "; transpose the operand first";
    int64_t &resultSize = (*shape)[dim];
    if (size != 1 && sizesConflict(size, resultSize))
      return emitOpError() << "operand axis " << axis << " has size " << size
                           << ", but needs 1 or " << resultSize
                           << " to become result axis " << dim;
    if (resultSize == unknown && !getLike() && !hasSizes(getType()))
      resultSize = size;
  }
  for (auto [axis, size] : llvm::enumerate(*shape))
    if (size == unknown && !getLike() && !hasSizes(getType()) &&
        !llvm::is_contained(dims, static_cast<int64_t>(axis)))
      return emitNeedsLike(*this, axis);
  return Shapes{*shape};
}

Coordinates BroadcastOp::mapToOperand(const Coordinates &at) {
  Coordinates mapped;
  for (auto [dim, size] : llvm::zip_equal(getDims(), shapeOf(getX())))
    mapped.push_back(size == 1 ? 0 : at[dim]);
  return mapped;
}

/// The product of the known sizes, unless it overflows.
static std::optional<int64_t> multiplyKnownSizes(ArrayRef<int64_t> shape) {
  std::optional<int64_t> product = 1;
  for (int64_t size : shape)
    if (size != unknown && product)
      product = llvm::checkedMul(*product, size);
  return product;
}

FailureOr<Shapes> ReshapeOp::inferResultShapes() {
  FailureOr<Shape> shape = getRequestedShape(*this, getLike());
  if (failed(shape) || failed(verifyKeepsElementType(*this)))
    return failure();
  ArrayRef<int64_t> operand = shapeOf(getX());
  std::optional<int64_t> count = multiplyKnownSizes(operand);
  std::optional<int64_t> known = multiplyKnownSizes(*shape);
  if (!count || !known)
    return emitOpError() << "has more elements than fit in 64 bits";

  if (getType().getEncoding())
    return Shapes{*shape};

  int64_t operandUnknowns = llvm::count(operand, unknown);
  int64_t resultUnknowns = llvm::count(*shape, unknown);
  if (!getLike() && resultUnknowns > 1 && resultUnknowns != operandUnknowns)
    return emitOpError() << "result has " << resultUnknowns
                         << " '?' sizes, but the operand has "
                         << operandUnknowns
                         << "; give it as many, or add a 'like' operand";
  if (operandUnknowns > 0 || (getLike() && resultUnknowns > 0))
    return Shapes{*shape};

  if (resultUnknowns == 1 && *known != 0 && *count % *known == 0)
    *llvm::find(*shape, unknown) = *count / *known;
  else if (resultUnknowns == 1 || *count != *known)
    return emitOpError() << "cannot give the " << *count << " elements of "
                         << formatShape(operand) << " the shape "
                         << formatShape(*shape);
  return Shapes{*shape};
}

Coordinates ReshapeOp::mapToOperand(const Coordinates &at) {
  return delinearize(linearize(at, sizesOf(getY())), sizesOf(getX()));
}

Coordinates ReshapeOp::mapToResult(unsigned, const Coordinates &at) {
  return delinearize(linearize(at, sizesOf(getX())), sizesOf(getY()));
}

FailureOr<Shapes> TransposeOp::inferResultShapes() {
  if (failed(verifyKeepsElementType(*this)))
    return failure();
  auto axes = llvm::to_vector(llvm::seq(rankOf(getX())));
  if (!std::ranges::is_permutation(getPerm(), axes))
    return emitOpError() << "perm is [" << getPerm()
                         << "], but needs each of the operand's "
                         << rankOf(getX()) << " axes once";
  Shape shape;
  for (int64_t axis : getPerm())
    shape.push_back(shapeOf(getX())[axis]);
  return Shapes{shape};
}

Coordinates TransposeOp::mapToOperand(const Coordinates &at) {
  Coordinates mapped = at;
  for (auto [axis, source] : llvm::enumerate(getPerm()))
    mapped[source] = at[axis];
  return mapped;
}

Coordinates TransposeOp::mapToResult(unsigned, const Coordinates &at) {
  Coordinates mapped;
  for (int64_t source : getPerm())
    mapped.push_back(at[source]);
  return mapped;
}

FailureOr<Shapes> SliceOp::inferResultShapes() {
  if (failed(verifyKeepsElementType(*this)) ||
      failed(verifyAxis(*this, getAxis(), getX())))
    return failure();
  Shape shape(shapeOf(getX()));
  int64_t &size = shape[normalizeAxis(getAxis(), getX())];
  if (getStep() < 1)
    return emitOpError() << "step is " << getStep()
                         << ", but must be at least 1";
  if (getFrom() < 0 || getFrom() > getTo())
    return emitOpError() << "goes from " << getFrom() << " to " << getTo()
                         << ", but needs 0 <= from <= to";
  if (size != unknown && getTo() > size)
    return emitOpError() << "goes to " << getTo() << ", but axis " << getAxis()
                         << " has only " << size << " elements";
  size = llvm::divideCeilSigned(getTo() - getFrom(), getStep());
  return Shapes{shape};
}

Coordinates SliceOp::mapToOperand(const Coordinates &at) {
  int64_t axis = normalizeAxis(getAxis(), getX());
  // With one element, the step means nothing, and may be huge.
  int64_t step = shapeOf(getY())[axis] == 1 ? 0 : getStep();
  Coordinates mapped = at;
  mapped[axis] = at[axis] * step + getFrom();
  return mapped;
}

FailureOr<Shapes> PadOp::inferResultShapes() {
  if (failed(verifyKeepsElementType(*this)) ||
      failed(verifyAxis(*this, getAxis(), getX())))
    return failure();
  if (getLow() < 0 || getHigh() < 0 || getInterior() < 0)
    return emitOpError() << "has low " << getLow() << ", high " << getHigh()
                         << " and interior " << getInterior()
                         << ", but none may be negative; slice to crop";
  Shape shape(shapeOf(getX()));
  int64_t &size = shape[normalizeAxis(getAxis(), getX())];
  if (size == unknown)
    return Shapes{shape};
  std::optional<int64_t> padded =
      llvm::checkedMulAdd(std::max<int64_t>(size - 1, 0), getInterior(), size);
  for (int64_t edge : {getLow(), getHigh()})
    padded = padded ? llvm::checkedAdd(*padded, edge) : padded;
  if (!padded)
    return emitOpError() << "has more elements than fit in 64 bits";
  size = *padded;
  return Shapes{shape};
}

FailureOr<Shapes> ConcatOp::inferResultShapes() {
  if (getParts().empty())
    return emitOpError() << "has no operands, but needs at least one";
  if (failed(verifyAxis(*this, getAxis(), getY())))
    return failure();
  int64_t axis = normalizeAxis(getAxis(), getY());
  Shape shape(rankOf(getY()), unknown);
  int64_t total = 0;
  for (auto [index, part] : llvm::enumerate(getParts())) {
    if (failed(verifyElementType(*this, "operand " + Twine(index), part,
                                 elementTypeOf(getY()))))
      return failure();
    std::optional<Shape> merged = mergeShapes(shape, shapeOf(part));
    if (!merged)
      return emitOpError() << "operand " << index << " has shape "
                           << formatShape(shapeOf(part)) << ", but needs "
                           << formatShape(shape);
    shape = *merged;
    int64_t size = std::exchange(shape[axis], unknown);
    if (total == unknown || size == unknown)
      total = unknown;
    else if (llvm::AddOverflow(total, size, total))
      return emitOpError() << "has more elements than fit in 64 bits";
  }
  shape[axis] = total;
  return Shapes{shape};
}

Coordinates ConcatOp::mapToResult(unsigned operand, const Coordinates &at) {
  int64_t axis = normalizeAxis(getAxis(), getY());
  Coordinates mapped = at;
  for (Value earlier : getParts().take_front(operand))
    mapped[axis] = mapped[axis] + sizeOf(earlier, axis);
  return mapped;
}

FailureOr<Shapes> IotaOp::inferResultShapes() {
  FailureOr<Shape> shape = getRequestedShape(*this, getLike());
  if (failed(shape) || failed(verifyAxis(*this, getAxis(), getY())))
    return failure();
  const int64_t *open = llvm::find(*shape, unknown);
  if (open != shape->end() && !getLike() && !hasSizes(getType()))
    return emitNeedsLike(*this, open - shape->begin());
  return Shapes{*shape};
}

static FailureOr<Shape> inferReducedShape(Operation *op, ReduceKind kind,
                                          ArrayRef<int64_t> axes) {
  Value x = op->getOperand(0);
  llvm::SmallDenseSet<int64_t> seen;
  for (int64_t axis : axes) {
    if (failed(verifyAxis(op, axis, x)))
      return failure();
    if (!seen.insert(normalizeAxis(axis, x)).second)
      return op->emitOpError() << "names axis " << normalizeAxis(axis, x)
                               << " twice, but may reduce it only once";
  }
  Type element = elementTypeOf(x);
  bool isFloat = isa<FloatType>(element);
  if (!isFloat && kind == ReduceKind::Mean)
    return op->emitOpError() << "mean needs floats, but found " << element;
  if (element.isInteger(1) && !isExtremum(kind))
    return op->emitOpError() << stringifyEnum(kind)
                             << " needs floats or wider integers, but found "
                             << element << "; extend it with arith.extui";
  if ((!isFloat || !isa<FloatType>(elementTypeOf(op->getResult(0)))) &&
      failed(verifyKeepsElementType(op)))
    return failure();
  return dropAxes(x, axes);
}

TypedAttr fusion::getReduceIdentity(ReduceKind kind, Type element) {
  Builder builder(element.getContext());
  if (kind == ReduceKind::Sum)
    return builder.getZeroAttr(element);
  if (kind == ReduceKind::Prod)
    return builder.getOneAttr(element);
  bool lowest = kind == ReduceKind::Max;
  if (auto type = dyn_cast<FloatType>(element))
    return FloatAttr::get(type,
                          APFloat::getInf(type.getFloatSemantics(), lowest));
  if (element.isInteger(1))
    return builder.getBoolAttr(!lowest);
  unsigned width = element.getIntOrFloatBitWidth();
  return IntegerAttr::get(element, lowest ? APInt::getSignedMinValue(width)
                                          : APInt::getSignedMaxValue(width));
}

FailureOr<Shapes> ReduceOp::inferResultShapes() {
  FailureOr<Shape> shape = inferReducedShape(*this, getKind(), getAxes());
  if (failed(shape))
    return failure();
  return Shapes{*shape};
}

FailureOr<Shapes> PartialReduceOp::inferResultShapes() {
  FailureOr<Shape> shape = inferReducedShape(*this, getKind(), getAxes());
  if (failed(shape))
    return failure();
  shape->insert(shape->begin(), unknown);
  return Shapes{*shape};
}

LogicalResult ReinterpretOp::verify() {
  auto from = cast<IntegerType>(elementTypeOf(getX()));
  auto to = cast<IntegerType>(elementTypeOf(getY()));
  if (from.getWidth() == to.getWidth() && from != to)
    return success();
  return emitOpError() << "goes from " << from << " to " << to
                       << ", but needs an unsigned and a signless type of one "
                          "width, such as ui8 and i8";
}

FailureOr<Shapes> ViewAsRealOp::inferResultShapes() {
  Type part = cast<ComplexType>(elementTypeOf(getZ())).getElementType();
  if (failed(verifyElementType(*this, "the result", getX(), part)))
    return failure();
  Shape shape(shapeOf(getZ()));
  shape.push_back(2);
  return Shapes{shape};
}

FailureOr<Shapes> ViewAsComplexOp::inferResultShapes() {
  ArrayRef<int64_t> shape = shapeOf(getX());
  if (shape.empty() || sizesConflict(shape.back(), 2))
    return emitOpError() << "operand has shape " << formatShape(shape)
                         << ", but needs a last axis of 2";
  if (failed(verifyElementType(*this, "the result", getZ(),
                               ComplexType::get(elementTypeOf(getX())))))
    return failure();
  return Shapes{Shape(shape.drop_back())};
}
