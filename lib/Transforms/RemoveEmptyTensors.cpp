// No kernel reads or writes a tensor without elements.

#include "DecomposePatterns.h"
#include "Rewrite.h"
#include "fusion/Dialect/ExprBuilder.h"

using namespace mlir;
using namespace fusion;

static bool isEmpty(Value tensor) { return countOf(tensor) == 0; }

static void replaceWithZeros(Operation *op, PatternRewriter &rewriter) {
  ExprBuilder b(op, rewriter.getListener());
  rewriter.replaceOp(op, Value(b.zeros(typeOf(op->getResult(0)))));
}

static LogicalResult reduceNothing(ReduceOp op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getX()) || isEmpty(op.getY()) ||
      op.getKind() == ReduceKind::Mean)
    return failure();
  TypedAttr identity =
      getReduceIdentity(op.getKind(), elementTypeOf(op.getY()));
  auto splat = DenseElementsAttr::get(withSizes(op, {}), Attribute(identity));
  rewriter.replaceOp(
      op,
      Value(ExprBuilder(op, rewriter.getListener()).fill(op.getType(), splat)));
  return success();
}

template <typename OpT>
static LogicalResult padNothing(OpT op, PatternRewriter &rewriter) {
  if (!isEmpty(op.getX()) || isa<ComplexType>(elementTypeOf(op.getY())))
    return failure();
  replaceWithZeros(op, rewriter);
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
    if (op->getNumResults() != 1 || isConstant(op) ||
        !isEmpty(op->getResult(0)))
      return failure();
    replaceWithZeros(op, rewriter);
    return success();
  }
};
} // namespace

void fusion::populateEmptyTensorPatterns(RewritePatternSet &patterns) {
  patterns.add<ReplaceEmptyResult>(patterns.getContext());
  // This comes first, so that no empty reduction is normalized.
  patterns.add(reduceNothing, /*benefit=*/2);
  patterns.add(padNothing<PadOp>).add(padNothing<PadAtOp>).add(dropEmptyParts);
}
