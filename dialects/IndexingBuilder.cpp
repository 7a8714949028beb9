#include "fusion/Dialect/IndexingBuilder.h"

using namespace mlir;
using namespace fusion;

Selection Selection::of(Operation *op) {
  int64_t axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
  auto put = dyn_cast<PutOp>(op);
  return {op->getOperand(1), normalizeAxis(axis, op->getOperand(0)),
          put ? put.getAlong() : isa<GatherAlongOp, ScatterAlongOp>(op)};
}

Sizes Selection::getSizes(ArrayRef<Size> sizes) const {
  Sizes chosen(sizes.take_front(axis));
  if (isAlong)
    chosen.push_back(getCount());
  else
    chosen.append(sizesOf(indices));
  llvm::append_range(chosen, sizes.drop_front(axis + 1));
  return chosen;
}

Expr Selection::gather(Expr x) const {
  ExprBuilder &b = x.getBuilder();
  RankedTensorType type = withSizes(x, getSizes(sizesOf(x)));
  return isAlong ? b.make<GatherAlongOp>(type, x, indices, axis)
                 : b.make<GatherOp>(type, x, indices, axis);
}

Expr Selection::scatter(ScatterKind kind, Expr x, Expr updates) const {
  ExprBuilder &b = x.getBuilder();
  return isAlong
             ? b.make<ScatterAlongOp>(typeOf(x), kind, x, indices, updates,
                                      axis)
             : b.make<ScatterOp>(typeOf(x), kind, x, indices, updates, axis);
}

Expr Selection::take(Expr x) const {
  ExprBuilder &b = x.getBuilder();
  Expr each = spread(b.wrap(indices), x);
  return b.make<TakeOp>(withSizes(x, sizesOf(each)), x, each, axis);
}

Expr Selection::put(ScatterKind kind, Expr x, Expr updates) const {
  return x.getBuilder().make<PutOp>(typeOf(x), kind, x, indices, updates, axis,
                                    isAlong);
}

Expr Selection::spread(Expr values, Value x) const {
  RankedTensorType type = withSizes(values, getSizes(sizesOf(x)));
  if (type == typeOf(values))
    return values;
  int64_t first = isAlong ? 0 : axis;
  return values.getBuilder().make<BroadcastOp>(
      type, values, /*like=*/Value(),
      llvm::to_vector(llvm::seq(first, first + rankOf(values))));
}

Expr Selection::isValid(ExprBuilder &b, const Size &size) const {
  Expr wide = b.wrap(indices);
  if (elementTypeOf(indices).isInteger(32) && size.getMax() > INT32_MAX)
    wide =
        b.make<arith::ExtSIOp>(typeOf(indices).clone(b.getI64Type()), indices);
  return b.make<arith::CmpIOp>(arith::CmpIPredicate::ult, wide,
                               wide.count(size));
}

Expr Selection::enumerate(ExprBuilder &b) const {
  Sizes sizes = isAlong ? sizesOf(indices) : Sizes{getCount()};
  Expr places = b.make<IotaOp>(getTensorType(sizes, b.getI64Type()),
                               /*like=*/Value(), isAlong ? axis : 0);
  return isAlong ? places : places.reshapeTo(sizesOf(indices));
}

Expr Selection::findLast(ExprBuilder &b, const Size &size) const {
  Selection own{indices, isAlong ? axis : 0, isAlong};
  Sizes sizes = isAlong ? sizesOf(indices) : Sizes(1);
  sizes[own.axis] = size;
  Expr last =
      own.scatter(ScatterKind::Set,
                  b.zeros(getTensorType(sizes, b.getI64Type())), enumerate(b));
  return select(isValid(b, size), own.gather(last), -1.0);
}
