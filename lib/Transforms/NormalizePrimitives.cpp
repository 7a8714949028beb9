// Gives structure ops and reductions the one spelling that kernels hold.

#include "DecomposePatterns.h"
#include "Rewrite.h"
#include "fusion/Dialect/ExprBuilder.h"
#include "fusion/Form/Primitives.h"

using namespace mlir;
using namespace fusion;

/// Once tensors have sizes, a `like` operand says nothing.
template <typename OpT>
static LogicalResult dropLike(OpT op, PatternRewriter &rewriter) {
  if (!op.getLike())
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getLikeMutable().clear(); });
  return success();
}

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

LogicalResult fusion::nestConcat(ConcatOp op, PatternRewriter &rewriter) {
  if (op.getParts().size() <= maxConcatParts)
    return failure();
  ExprBuilder b(op, rewriter.getListener());
  SmallVector<Value> nested;
  for (ValueRange rest = op.getParts(); !rest.empty();) {
    ValueRange parts = rest.take_front(maxConcatParts);
    rest = rest.drop_front(parts.size());
    nested.push_back(b.concat(parts, normalizeAxis(op.getAxis(), op)));
  }
  rewriter.modifyOpInPlace(op, [&] { op.getPartsMutable().assign(nested); });
  return success();
}

void fusion::populateNormalizationPatterns(RewritePatternSet &patterns) {
  // These come first, so that the other patterns see no `like` operand.
  constexpr int first = 2;
  patterns.add(dropLike<BroadcastOp>, first)
      .add(dropLike<ReshapeOp>, first)
      .add(dropLike<IotaOp>, first);
  patterns.add(normalizeReduce).add(nestConcat);
}
