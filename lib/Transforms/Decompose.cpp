#include "Rewrite.h"
#include "SupportedOps.h"
#include "fusion/Analysis/Primitives.h"
#include "fusion/Dialect/Decomposition.h"
#include "fusion/Dialect/DotBuilder.h"
#include "fusion/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace fusion {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

/// Once shapes are static, a `like` operand says nothing.
template <typename OpT>
static LogicalResult dropLike(OpT op, PatternRewriter &rewriter) {
  if (!op.getLike())
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getLikeMutable().clear(); });
  return success();
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static Expr convert(Expr x, Type element) {
  Type current = elementTypeOf(x);
  if (current == element || isa<FloatType>(element))
    return x.castTo(element);
  ExprBuilder &b = x.getBuilder();
  RankedTensorType type = typeOf(x).clone(element);
  if (current.getIntOrFloatBitWidth() > element.getIntOrFloatBitWidth())
    return b.make<arith::TruncIOp>(type, Value(x));
  if (current.isInteger(1))
    return b.make<arith::ExtUIOp>(type, Value(x));
  return b.make<arith::ExtSIOp>(type, Value(x));
}

static LogicalResult normalizeReduce(ReduceOp op, PatternRewriter &rewriter) {
  if (isNormalized(op))
    return failure();
  ArrayRef<int64_t> axes = op.getAxes();
  bool isMean = op.getKind() == ReduceKind::Mean;
  ExprBuilder b(op, rewriter.getListener());
  Expr x = convert(b.wrap(op.getX()), getAccumulatorType(op));
  if (!axes.empty())
    x = isMean ? x.mean(axes, op.getWhole())
               : x.reduce(op.getKind(), axes, op.getWhole());
  replaceKeepingNames(rewriter, op,
                      Value(convert(x, elementTypeOf(op.getY()))));
  return success();
}

//===----------------------------------------------------------------------===//
// Empty tensors
//===----------------------------------------------------------------------===//

static bool isEmpty(Value tensor) { return countOf(tensor) == 0; }

static LogicalResult reduceNothing(ReduceOp op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getX()) || isEmpty(op.getY()) ||
      op.getKind() == ReduceKind::Mean)
    return failure();
  TypedAttr identity =
      getReduceIdentity(op.getKind(), elementTypeOf(op.getY()));
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, DenseElementsAttr::get(op.getType(), Attribute(identity)));
  return success();
}

static LogicalResult padNothing(PadOp op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getX()) || isa<ComplexType>(elementTypeOf(op.getY())))
    return failure();
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, rewriter.getZeroAttr(op.getType()));
  return success();
}

static LogicalResult dropEmptyParts(ConcatOp op, PatternRewriter &rewriter) {
  auto parts = llvm::filter_to_vector(op.getParts(), std::not_fn(isEmpty));
  if (parts.empty() || parts.size() == op.getParts().size())
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getPartsMutable().assign(parts); });
  return success();
}

namespace {
/// A primitive's empty result is a constant.
struct ReplaceEmptyResult : RewritePattern {
  explicit ReplaceEmptyResult(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/2, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (op->getNumResults() != 1 || isa<arith::ConstantOp>(op) ||
        !isEmpty(op->getResult(0)))
      return failure();
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, DenseElementsAttr::getFromRawBuffer(typeOf(op->getResult(0)), {}));
    return success();
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Complex tensors
//===----------------------------------------------------------------------===//

static Value buildPairConstant(arith::ConstantOp op, ExprBuilder &b) {
  auto value = cast<DenseElementsAttr>(op.getValue());
  RankedTensorType type = getPairType(op);
  RankedTensorType stored = value.isSplat() ? type.clone({2}) : type;
  Value pairs = b.make<arith::ConstantOp>(
      DenseElementsAttr::getFromRawBuffer(stored, value.getRawData()));
  if (!value.isSplat())
    return pairs;
  return b.make<BroadcastOp>(type, pairs, /*like=*/Value(), rankOf(op));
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
            : b.make<BroadcastOp>(typeOf(operand).clone(type.getShape()),
                                  operand, /*like=*/Value(),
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
      .Case<SliceOp, PadOp, ConcatOp>(
          [&](auto op) { op.setAxis(normalizeAxis(op.getAxis(), result)); });
  return copy->getResult(0);
}

/// Multiplying by `x + iy` is multiplying by the matrix [[x, y], [-y, x]]. So a
/// complex dot is a real one that also contracts the pairs.
static Value buildDotOfPairs(DotOp op, ExprBuilder &b) {
  Expr aPairs = b.make<ViewAsRealOp>(getPairType(op.getA()), op.getA());
  Expr bPairs = b.make<ViewAsRealOp>(getPairType(op.getB()), op.getB());
  auto stack = [&](Expr first, Expr second, int64_t axis) {
    Shape shape(shapeOf(first));
    shape.insert(shape.begin() + axis, 1);
    Value parts[] = {first.reshape(shape), second.reshape(shape)};
    shape[axis] = 2;
    return b.make<ConcatOp>(typeOf(first).clone(shape), parts, axis);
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
  if (!isa<ComplexType>(elementTypeOf(result)) || isEmpty(result))
    return failure();
  ExprBuilder b(op, rewriter.getListener());
  Value pairs;
  if constexpr (std::is_same_v<OpT, arith::ConstantOp>)
    pairs = buildPairConstant(op, b);
  else if constexpr (std::is_same_v<OpT, DotOp>)
    pairs = buildDotOfPairs(op, b);
  else
    pairs = buildOnPairs(op, b);
  rewriter.replaceOp(op, Value(b.make<ViewAsComplexOp>(op.getType(), pairs)));
  return success();
}

//===----------------------------------------------------------------------===//
// Long concats
//===----------------------------------------------------------------------===//

/// Nests a concat whose operands would be too many for one kernel.
static LogicalResult nestConcat(ConcatOp op, PatternRewriter &rewriter) {
  if (op.getParts().size() <= maxConcatParts)
    return failure();
  int64_t axis = normalizeAxis(op.getAxis(), op);
  SmallVector<Value> nested;
  for (ValueRange rest = op.getParts(); !rest.empty();) {
    ValueRange parts = rest.take_front(maxConcatParts);
    rest = rest.drop_front(parts.size());
    Shape shape(shapeOf(op));
    shape[axis] = 0;
    for (Value part : parts)
      shape[axis] += shapeOf(part)[axis];
    nested.push_back(ConcatOp::create(rewriter, op.getLoc(),
                                      op.getType().clone(shape), parts, axis));
  }
  rewriter.modifyOpInPlace(op, [&] { op.getPartsMutable().assign(nested); });
  return success();
}

namespace {
struct DecomposeComposite : OpInterfaceRewritePattern<CompositeOpInterface> {
  DecomposeComposite(MLIRContext *context, bool &hasFailed)
      : OpInterfaceRewritePattern(context), hasFailed(hasFailed) {}

  LogicalResult matchAndRewrite(CompositeOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (hasFailed)
      return failure();
    auto values = buildDecomposition(op, rewriter.getListener());
    hasFailed = failed(values);
    if (!hasFailed)
      replaceKeepingNames(rewriter, op, *values);
    return success();
  }

  /// The driver takes a pattern's failure for a mere mismatch.
  bool &hasFailed;
};

struct DecomposePass : fusion::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    if (failed(verifySpecialized(getOperation())))
      return signalPassFailure();
    RewritePatternSet patterns(&getContext());
    bool hasFailed = false;
    patterns.add<DecomposeComposite>(&getContext(), hasFailed);
    patterns.add<ReplaceEmptyResult>(&getContext());
    // These come first, so that the other patterns see no `like` operand and
    // no empty reduction.
    constexpr int first = 2;
    patterns.add(dropLike<BroadcastOp>, first)
        .add(dropLike<ReshapeOp>, first)
        .add(dropLike<IotaOp>, first)
        .add(reduceNothing, first);
    patterns.add(normalizeReduce)
        .add(padNothing)
        .add(dropEmptyParts)
        .add(nestConcat);
    patterns.add(movePairs<arith::ConstantOp>)
        .add(movePairs<arith::SelectOp>)
        .add(movePairs<BroadcastOp>)
        .add(movePairs<ConcatOp>)
        .add(movePairs<DotOp>)
        .add(movePairs<PadOp>)
        .add(movePairs<ReshapeOp>)
        .add(movePairs<SliceOp>)
        .add(movePairs<TransposeOp>)
        .add(cancelViews);
    if (failed(applyWithoutFolding(getOperation(), std::move(patterns))) ||
        hasFailed)
      signalPassFailure();
  }
};
} // namespace
