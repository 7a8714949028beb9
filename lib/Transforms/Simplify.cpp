// Axes of size 1 are left as they are. A batch of one row then has the same
// graph as a larger batch, and so the same schedule and the same bits.

#include "Rewrite.h"
#include "SupportedOps.h"
#include "fusion/Analysis/Primitives.h"
#include "fusion/Dialect/ExprBuilder.h"
#include "fusion/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

namespace fusion {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

/// For these ops, a result of the operand's type is the operand.
template <typename OpT>
static LogicalResult dropIdentity(OpT op, PatternRewriter &rewriter) {
  Value operand = op->getOperand(0);
  if (operand.getType() != op.getType())
    return failure();
  rewriter.replaceOp(op, operand);
  return success();
}

/// For these ops, two in a row do what the second would do alone.
template <typename OpT>
static LogicalResult skipRepeat(OpT op, PatternRewriter &rewriter) {
  auto inner = op->getOperand(0).template getDefiningOp<OpT>();
  if (!inner)
    return failure();
  rewriter.modifyOpInPlace(op,
                           [&] { op->setOperand(0, inner->getOperand(0)); });
  return success();
}

template <typename OpT>
static LogicalResult moveSplat(OpT op, PatternRewriter &rewriter) {
  SplatElementsAttr splat;
  if (!matchPattern(op.getX(), m_Constant(&splat)))
    return failure();
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, splat.resizeSplat(op.getType()));
  return success();
}

static LogicalResult composeTransposes(TransposeOp op,
                                       PatternRewriter &rewriter) {
  if (llvm::is_sorted(op.getPerm())) {
    rewriter.replaceOp(op, op.getX());
    return success();
  }
  auto inner = op.getX().getDefiningOp<TransposeOp>();
  if (!inner)
    return failure();
  auto perm = llvm::map_to_vector(
      op.getPerm(), [&](int64_t axis) { return inner.getPerm()[axis]; });
  rewriter.replaceOpWithNewOp<TransposeOp>(op, op.getType(), inner.getX(),
                                           perm);
  return success();
}

static LogicalResult undoWidening(arith::TruncFOp op,
                                  PatternRewriter &rewriter) {
  auto widening = op.getIn().getDefiningOp<arith::ExtFOp>();
  if (!widening || widening.getIn().getType() != op.getType())
    return failure();
  rewriter.replaceOp(op, widening.getIn());
  return success();
}

static LogicalResult dropTimesOne(arith::MulFOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getRhs(), m_OneFloat()))
    return failure();
  rewriter.replaceOp(op, op.getLhs());
  return success();
}

/// Dividing by a power of two is multiplying by its inverse, exactly.
static LogicalResult multiplyByInverse(arith::DivFOp op,
                                       PatternRewriter &rewriter) {
  SplatElementsAttr divisor;
  if (!matchPattern(op.getRhs(), m_Constant(&divisor)))
    return failure();
  APFloat inverse = divisor.getSplatValue<APFloat>();
  if (!divisor.getSplatValue<APFloat>().getExactInverse(&inverse))
    return failure();
  Value factor = arith::ConstantOp::create(
      rewriter, op.getRhs().getLoc(),
      DenseElementsAttr::get(divisor.getType(), inverse));
  rewriter.replaceOpWithNewOp<arith::MulFOp>(op, op.getLhs(), factor);
  return success();
}

//===----------------------------------------------------------------------===//
// Concats
//
// Within a kernel, a concat is a choice for each element, and each side loads
// its own operands. At a result it is only several stores. So it sinks below
// its elementwise users where its parts can share an iteration.
//===----------------------------------------------------------------------===//

static ConcatOp getSinkableConcat(Value value) {
  auto concat = value.getDefiningOp<ConcatOp>();
  auto isComputed = [](Value part) {
    Operation *source = getStorage(part).getDefiningOp();
    return source && source->hasTrait<OpTrait::Elementwise>();
  };
  // Each sunk op is repeated for each part.
  if (!concat || concat.getParts().size() != 2 ||
      !llvm::all_equal(concat.getParts().getTypes()) ||
      !llvm::all_of(concat.getParts(), isComputed))
    return nullptr;
  return concat;
}

/// The scalar that all of `value`'s elements are, or `value` if it is a splat.
static Value getUniformSource(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  if (broadcast && rankOf(broadcast.getX()) == 0)
    return broadcast.getX();
  SplatElementsAttr splat;
  return matchPattern(value, m_Constant(&splat)) ? value : Value();
}

namespace {
struct SinkConcat : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    ConcatOp concat = getSinkableConcat(op->getOperand(0));
    if (!concat ||
        !llvm::all_of(op->getOperands().drop_front(), getUniformSource))
      return failure();
    SmallVector<Value> parts;
    for (Value part : concat.getParts()) {
      ExprBuilder b(op, rewriter.getListener());
      SmallVector<Value> operands{part};
      for (Value operand : op->getOperands().drop_front()) {
        Value source = getUniformSource(operand);
        if (SplatElementsAttr splat; matchPattern(source, m_Constant(&splat)))
          operands.push_back(b.make<arith::ConstantOp>(
              splat.resizeSplat(splat.getType().clone(shapeOf(part)))));
        else
          operands.push_back(b.wrap(source).broadcast(part));
      }
      Operation *copy = b.clone(*op);
      copy->setOperands(operands);
      copy->getResult(0).setType(typeOf(op->getResult(0)).clone(shapeOf(part)));
      parts.push_back(copy->getResult(0));
    }
    rewriter.replaceOpWithNewOp<ConcatOp>(op, op->getResult(0).getType(), parts,
                                          concat.getAxis());
    return success();
  }
};
} // namespace

/// A maximum or minimum is exact, so it may take the parts' pairwise.
static LogicalResult reduceParts(ReduceOp op, PatternRewriter &rewriter) {
  ConcatOp concat = getSinkableConcat(op.getX());
  bool isMax = op.getKind() == ReduceKind::Max;
  if (!concat || (!isMax && op.getKind() != ReduceKind::Min) ||
      !isa<FloatType>(elementTypeOf(concat)) ||
      !getAxisMask(op.getAxes(),
                   concat)[normalizeAxis(concat.getAxis(), concat)])
    return failure();
  ExprBuilder b(op, rewriter.getListener());
  Value pairwise = isMax ? b.make<arith::MaximumFOp>(concat.getParts())
                         : b.make<arith::MinimumFOp>(concat.getParts());
  rewriter.modifyOpInPlace(op, [&] { op.getXMutable().assign(pairwise); });
  return success();
}

namespace {
struct SimplifyPass : fusion::impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    if (failed(verifySpecialized(getOperation())))
      return signalPassFailure();
    RewritePatternSet patterns(&getContext());
    patterns.add(dropIdentity<BroadcastOp>)
        .add(dropIdentity<ConcatOp>)
        .add(dropIdentity<PadOp>)
        .add(dropIdentity<ReshapeOp>)
        .add(dropIdentity<SliceOp>)
        .add(skipRepeat<ReshapeOp>)
        .add(skipRepeat<arith::ExtFOp>)
        .add(moveSplat<BroadcastOp>)
        .add(moveSplat<ReshapeOp>)
        .add(moveSplat<SliceOp>)
        .add(moveSplat<TransposeOp>)
        .add(composeTransposes)
        .add(undoWidening)
        .add(dropTimesOne)
        .add(multiplyByInverse)
        .add(reduceParts);
    patterns.add<SinkConcat>(&getContext());
    if (failed(applyWithoutFolding(getOperation(), std::move(patterns))))
      return signalPassFailure();
    IRRewriter rewriter(&getContext());
    eliminateCommonSubExpressions(rewriter, getAnalysis<DominanceInfo>(),
                                  getOperation());
  }
};
} // namespace
