// Gradients of the structure ops.

#include "Rules.h"

using namespace mlir;
using namespace fusion;

/// Before a function has sizes, a `?` may turn out to stretch or not. Either
/// way, each of its `size` places takes the sum of equally many of the
/// result's.
static void differentiate(BroadcastOp op, Pullback &p) {
  Expr sum = p.cotangent(op).asReal();
  Sizes split;
  SmallVector<int64_t> repeated;
  for (auto [axis, whole] : llvm::enumerate(sizesOf(sum))) {
    const int64_t *dim = llvm::find(op.getDims(), int64_t(axis));
    Size size = std::cmp_equal(axis, rankOf(op)) ? whole
                : dim == op.getDims().end()
                    ? 1
                    : sizeOf(op.getX(), dim - op.getDims().begin());
    bool isNew = dim == op.getDims().end() && std::cmp_less(axis, rankOf(op));
    if (isNew || size != whole) {
      repeated.push_back(std::ssize(split));
      split.push_back(whole.floorDiv(Size::max(size, 1)));
    }
    if (!isNew && (size == whole || size != 1))
      split.push_back(size);
  }
  if (std::ssize(split) != rankOf(sum))
    sum = sum.reshapeTo(split);
  if (!repeated.empty())
    sum = sum.reduce(ReduceKind::Sum, repeated);
  if (isa<ComplexType>(elementTypeOf(op)))
    sum = p.getBuilder().make<ViewAsComplexOp>(
        withSizes(op, getKeptSizes(sum, -1)), sum);
  // A stretched axis comes back with size 1.
  if (rankOf(sum) != rankOf(op.getX()))
    sum = sum.reshapeTo(sizesOf(op.getX()));
  p.accumulate(op.getX(), sum);
}

static void differentiate(ReshapeOp op, Pullback &p) {
  p.accumulate(op.getX(), p.cotangent(op).reshapeTo(sizesOf(op.getX())));
}

Expr fusion::undoTranspose(Expr x, ArrayRef<int64_t> perm) {
  if (llvm::is_sorted(perm))
    return x;
  Shape inverse(perm.size());
  Sizes sizes(perm.size());
  for (auto [axis, source] : llvm::enumerate(perm)) {
    inverse[source] = axis;
    sizes[source] = sizeOf(x, axis);
  }
  return x.getBuilder().make<TransposeOp>(withSizes(x, sizes), x, inverse);
}

static void differentiate(TransposeOp op, Pullback &p) {
  p.accumulate(op.getX(), undoTranspose(p.cotangent(op), op.getPerm()));
}

template <typename OpT>
  requires llvm::is_one_of<OpT, SliceOp, SliceAtOp>::value
static void differentiate(OpT op, Pullback &p) {
  p.accumulateSlice(op.getX(), p.cotangent(op), normalizeAxis(op.getAxis(), op),
                    op.getFrom(), op.getStep());
}

template <typename OpT>
  requires llvm::is_one_of<OpT, PadOp, PadAtOp>::value
static void differentiate(OpT op, Pullback &p) {
  int64_t axis = normalizeAxis(op.getAxis(), op);
  Size count = sizeOf(op.getX(), axis);
  int64_t step = count.getMax() > 1 ? op.getInterior() + 1 : 1;
  p.accumulate(op.getX(),
               p.cotangent(op).slice(axis, op.getLow(), count, step));
}

static void differentiate(ConcatOp op, Pullback &p) {
  int64_t axis = normalizeAxis(op.getAxis(), op);
  Size begin = 0;
  for (Value part : op.getParts()) {
    p.accumulate(part, p.cotangent(op).slice(axis, begin, sizeOf(part, axis)));
    begin += sizeOf(part, axis);
  }
}

/// For each element, the product of the others along `axes`. Where one of those
/// is 0, it stays a factor, which gives the second derivative too.
static Expr multiplyOthers(Expr x, ArrayRef<int64_t> axes) {
  auto total = [&](Expr terms, ReduceKind kind) {
    return terms.reduce(kind, axes).spread(x, axes);
  };
  Expr one = x.constant(1), isZero = isEqual(x, 0.0);
  Expr factors = select(isZero, one, x);
  Expr rest = total(factors, ReduceKind::Prod) / factors;
  Expr flags = select(isZero, one, 0.0), zeros = select(isZero, x, 0.0);
  Expr count = total(flags, ReduceKind::Sum) - flags;
  Expr other = total(zeros, ReduceKind::Sum) - zeros;
  Expr withZero = select(isEqual(count, 1.0), other, 0.0);
  return rest * select(isEqual(count, 0.0), one, withZero);
}

static void differentiate(ReduceOp op, Pullback &p) {
  Expr x = p.wrap(op.getX());
  ArrayRef<int64_t> axes = op.getAxes();
  if (op.getKind() == ReduceKind::Sum)
    return p.accumulate(x, p.cotangent(op).roundLike(x).spread(x, axes));

  Expr dy = p.cotangent(op).castTo(getComputeType(elementTypeOf(x)));
  if (op.getKind() == ReduceKind::Mean) {
    // Kernels that differ in their number of rows alone share their text.
    Expr count = p.getBuilder().size(countAlong(x, axes), elementTypeOf(dy));
    return p.accumulate(
        x, (dy / count.broadcast(dy)).roundLike(x).spread(x, axes));
  }

  if (op.getKind() == ReduceKind::Prod) {
    Expr others = multiplyOthers(p.widen(x), axes);
    return p.accumulate(x, others * dy.spread(x, axes));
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
             ConcatOp, PadAtOp, PadOp, ReduceOp, ReshapeOp, SliceAtOp, SliceOp,
             TransposeOp, ViewAsComplexOp, ViewAsRealOp>(context);
}
