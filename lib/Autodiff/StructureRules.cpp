// Gradients of the structure ops.

#include "Rules.h"

using namespace mlir;
using namespace fusion;

static void differentiate(BroadcastOp op, Pullback &p) {
  auto repeated = llvm::to_vector(llvm::seq(rankOf(op)));
  for (auto [dim, size] : llvm::zip_equal(op.getDims(), shapeOf(op.getX())))
    if (size == shapeOf(op)[dim])
      llvm::erase(repeated, dim);
  Expr sum = p.cotangent(op).asReal();
  if (!repeated.empty())
    sum = sum.reduce(ReduceKind::Sum, repeated);
  if (isa<ComplexType>(elementTypeOf(op)))
    sum = p.getBuilder().make<ViewAsComplexOp>(
        typeOf(op).clone(shapeOf(sum).drop_back()), sum);
  // A stretched axis comes back with size 1.
  if (rankOf(sum) != rankOf(op.getX()))
    sum = sum.reshape(shapeOf(op.getX()));
  p.accumulate(op.getX(), sum);
}

static void differentiate(ReshapeOp op, Pullback &p) {
  p.accumulate(op.getX(), p.cotangent(op).reshape(shapeOf(op.getX())));
}

Expr fusion::undoTranspose(Expr x, ArrayRef<int64_t> perm) {
  if (llvm::is_sorted(perm))
    return x;
  Shape inverse(perm.size()), shape(perm.size());
  for (auto [axis, source] : llvm::enumerate(perm)) {
    inverse[source] = axis;
    shape[source] = shapeOf(x)[axis];
  }
  return x.getBuilder().make<TransposeOp>(typeOf(x).clone(shape), x, inverse);
}

static void differentiate(TransposeOp op, Pullback &p) {
  p.accumulate(op.getX(), undoTranspose(p.cotangent(op), op.getPerm()));
}

/// The positions that `count` elements span, if they are `step` apart.
static int64_t getSpan(int64_t count, int64_t step) {
  return count == 0 ? 0 : (count - 1) * step + 1;
}

static void differentiate(SliceOp op, Pullback &p) {
  int64_t axis = normalizeAxis(op.getAxis(), op);
  int64_t end = op.getFrom() + getSpan(shapeOf(op)[axis], op.getStep());
  p.accumulate(op.getX(),
               p.getBuilder().make<PadOp>(
                   typeOf(op.getX()), p.cotangent(op), axis, op.getFrom(),
                   shapeOf(op.getX())[axis] - end, op.getStep() - 1));
}

static void differentiate(PadOp op, Pullback &p) {
  int64_t axis = normalizeAxis(op.getAxis(), op);
  int64_t count = shapeOf(op.getX())[axis];
  int64_t step = count > 1 ? op.getInterior() + 1 : 1;
  p.accumulate(op.getX(),
               p.getBuilder().make<SliceOp>(
                   typeOf(op.getX()), p.cotangent(op), axis, op.getLow(),
                   op.getLow() + getSpan(count, step), step));
}

static void differentiate(ConcatOp op, Pullback &p) {
  int64_t axis = normalizeAxis(op.getAxis(), op);
  int64_t begin = 0;
  for (Value part : op.getParts()) {
    int64_t end = begin + shapeOf(part)[axis];
    p.accumulate(part, p.getBuilder().make<SliceOp>(
                           typeOf(part), p.cotangent(op), axis, begin, end));
    begin = end;
  }
}

static void differentiate(ReduceOp op, Pullback &p) {
  Expr x = p.wrap(op.getX());
  ArrayRef<int64_t> axes = op.getAxes();
  if (op.getKind() == ReduceKind::Sum)
    return p.accumulate(x, p.cotangent(op).roundLike(x).spread(x, axes));

  Expr dy = p.cotangent(op).castTo(getComputeType(elementTypeOf(x)));
  if (op.getKind() == ReduceKind::Mean) {
    int64_t count = countOf(x) / std::max<int64_t>(countOf(op), 1);
    return p.accumulate(x, (dy / count).roundLike(x).spread(x, axes));
  }

  // The result may have been rounded, and then equals no element.
  Expr extremum = elementTypeOf(op) == elementTypeOf(x)
                      ? p.wrap(op)
                      : x.reduce(op.getKind(), axes);
  Expr isExtreme = isEqual(x, extremum.spread(x, axes));
  Expr taken = select(isExtreme, p.widen(x).constant(1), 0.0);
  Expr share = dy / taken.reduce(ReduceKind::Sum, axes).named("ties");
  p.accumulate(x, taken * share.spread(x, axes));
}

static void differentiate(ViewAsRealOp op, Pullback &p) {
  p.accumulate(op.getZ(), p.cotangent(op).asTypeOf(op.getZ()));
}

static void differentiate(ViewAsComplexOp op, Pullback &p) {
  p.accumulate(op.getX(), p.cotangent(op).asReal());
}

void fusion::attachStructureRules(MLIRContext &context) {
  attachRule<[](auto op, Pullback &p) { ::differentiate(op, p); }, BroadcastOp,
             ConcatOp, PadOp, ReduceOp, ReshapeOp, SliceOp, TransposeOp,
             ViewAsComplexOp, ViewAsRealOp>(context);
}
