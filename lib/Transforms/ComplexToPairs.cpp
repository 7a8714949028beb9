// Kernels know no complex numbers, only tensors with a last axis of 2.

#include "DecomposePatterns.h"
#include "Rewrite.h"
#include "fusion/Dialect/DotBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace fusion;

static Value buildPairConstant(Value complex, DenseElementsAttr value,
                               ExprBuilder &b) {
  RankedTensorType type = getPairType(complex);
  RankedTensorType stored =
      value.isSplat() ? getTensorType(Size(2), type.getElementType()) : type;
  Value pairs = b.make<arith::ConstantOp>(
      DenseElementsAttr::getFromRawBuffer(stored, value.getRawData()));
  if (!value.isSplat())
    return pairs;
  return b.make<BroadcastOp>(type, pairs, /*like=*/Value(), rankOf(complex));
}

/// `op`, which moves complex elements, on tensors with a last axis of 2.
static Value buildOnPairs(Operation *op, ExprBuilder &b) {
  Value result = op->getResult(0);
  RankedTensorType type = getPairType(result);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(
        isa<ComplexType>(elementTypeOf(operand))
            ? b.make<ViewAsRealOp>(getPairType(operand), operand)
            : b.make<BroadcastOp>(type.clone(elementTypeOf(operand)), operand,
                                  /*like=*/Value(),
                                  llvm::to_vector(llvm::seq(rankOf(operand)))));

  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  auto withPairAxis = [&](ArrayRef<int64_t> axes) {
    SmallVector<int64_t> extended(axes);
    extended.push_back(rankOf(result));
    return extended;
  };
  TypeSwitch<Operation *>(copy)
      .Case([&](BroadcastOp op) { op.setDims(withPairAxis(op.getDims())); })
      .Case([&](TransposeOp op) { op.setPerm(withPairAxis(op.getPerm())); })
      .Case<SliceOp, SliceAtOp, PadOp, PadAtOp, ConcatOp>(
          [&](auto op) { op.setAxis(normalizeAxis(op.getAxis(), result)); });
  return copy->getResult(0);
}

/// Multiplying by `x + iy` is multiplying by the matrix [[x, y], [-y, x]]. So a
/// complex dot is a real one that also contracts the pairs.
static Value buildDotOfPairs(DotOp op, ExprBuilder &b) {
  Expr aPairs = b.make<ViewAsRealOp>(getPairType(op.getA()), op.getA());
  Expr bPairs = b.make<ViewAsRealOp>(getPairType(op.getB()), op.getB());
  auto stack = [&](Expr first, Expr second, int64_t axis) {
    Sizes sizes = sizesOf(first);
    sizes.insert(sizes.begin() + axis, 1);
    return b.concat({first.reshapeTo(sizes), second.reshapeTo(sizes)}, axis);
  };
  int64_t axis = rankOf(op.getB());
  Expr x = bPairs.at(axis, 0), y = bPairs.at(axis, 1);
  Expr matrices = stack(bPairs, stack(-y, x, axis), axis);
  DotAxes axes = op.getAxes();
  axes.a.contract.push_back(rankOf(op.getA()));
  axes.b.contract.push_back(axis);
  return dot(aPairs, matrices, axes, elementTypeOf(aPairs), op.getTf32());
}

template <typename OpT>
static LogicalResult movePairs(OpT op, PatternRewriter &rewriter) {
  Value result = op.getResult();
  if (!isa<ComplexType>(elementTypeOf(result)) || countOf(result) == 0)
    return failure();
  ExprBuilder b(op, rewriter.getListener());
  Value pairs;
  if constexpr (llvm::is_one_of<OpT, arith::ConstantOp, SplatOp>::value)
    pairs =
        buildPairConstant(result, cast<DenseElementsAttr>(op.getValue()), b);
  else if constexpr (std::is_same_v<OpT, DotOp>)
    pairs = buildDotOfPairs(op, b);
  else
    pairs = buildOnPairs(op, b);
  rewriter.replaceOp(op, Value(b.make<ViewAsComplexOp>(op.getType(), pairs)));
  return success();
}

void fusion::populateComplexPatterns(RewritePatternSet &patterns) {
  patterns.add(movePairs<arith::ConstantOp>)
      .add(movePairs<arith::SelectOp>)
      .add(movePairs<BroadcastOp>)
      .add(movePairs<ConcatOp>)
      .add(movePairs<DotOp>)
      .add(movePairs<PadAtOp>)
      .add(movePairs<PadOp>)
      .add(movePairs<ReshapeOp>)
      .add(movePairs<SliceAtOp>)
      .add(movePairs<SliceOp>)
      .add(movePairs<SplatOp>)
      .add(movePairs<TransposeOp>)
      .add(cancelViews);
}
