// Gradients of the indexing ops.

#include "Rules.h"
#include "fusion/Dialect/IndexingBuilder.h"

using namespace mlir;
using namespace fusion;

static void differentiateGather(Operation *op, Pullback &p) {
  Value x = op->getOperand(0);
  Expr dy = p.cotangent(op->getResult(0));
  Expr zeros = p.getBuilder().zeros(typeOf(x));
  p.accumulate(x, Selection::of(op).scatter(ScatterKind::Add, zeros, dy));
}

template <typename OpT>
static void differentiateScatter(OpT op, Pullback &p) {
  ExprBuilder &b = p.getBuilder();
  Selection selection = Selection::of(op);
  Size size = sizeOf(op.getX(), selection.axis);
  Expr dy = p.cotangent(op), zeros = b.zeros(typeOf(op.getUpdates()));
  bool adds = op.getKind() == ScatterKind::Add;
  p.accumulate(op.getX(),
               adds ? dy : selection.scatter(ScatterKind::Set, dy, zeros));

  Expr counts = adds ? selection.isValid(b, size) : selection.findLast(b, size);
  if (!adds)
    counts = b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, counts,
                                   selection.enumerate(b));
  Expr chosen = selection.gather(dy);
  p.accumulate(op.getUpdates(),
               select(selection.spread(counts, dy), chosen, zeros));
}

static Expr reverse(Expr x, int64_t axis) {
  return x.getBuilder().make<ReverseOp>(typeOf(x), x, axis);
}

static void differentiate(ReverseOp op, Pullback &p) {
  p.accumulate(op.getX(), reverse(p.cotangent(op), op.getAxis()));
}

static void differentiate(CumsumOp op, Pullback &p) {
  Expr sums = p.getBuilder().make<CumsumOp>(
      op.getType(), reverse(p.cotangent(op), op.getAxis()), op.getAxis());
  p.accumulate(op.getX(), reverse(sums, op.getAxis()));
}

void fusion::attachIndexingRules(MLIRContext &context) {
  attachRule<differentiateGather, GatherAlongOp, GatherOp>(context);
  attachRule<[](auto op, Pullback &p) { differentiateScatter(op, p); },
             ScatterAlongOp, ScatterOp>(context);
  attachRule<[](auto op, Pullback &p) { ::differentiate(op, p); }, CumsumOp,
             ReverseOp>(context);
}
