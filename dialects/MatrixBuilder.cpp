#include "fusion/Dialect/MatrixBuilder.h"

#include <cmath>

using namespace mlir;
using namespace fusion;

using enum arith::CmpIPredicate;

Value MatrixBuilder::asNumbers(Expr x) {
  if (!isComplex())
    return x;
  return b.make<ViewAsComplexOp>(
      RankedTensorType::get(shapeOf(x).drop_back(), element), Value(x));
}

Expr MatrixBuilder::transpose(Expr x) {
  int64_t axis = getRowAxis();
  Shape sizes(shapeOf(x));
  auto perm = llvm::to_vector(llvm::seq(rankOf(x)));
  std::swap(sizes[axis], sizes[axis + 1]);
  std::swap(perm[axis], perm[axis + 1]);
  return b.make<TransposeOp>(typeOf(x).clone(sizes), Value(x), perm);
}

Expr MatrixBuilder::conjugate(Expr x) {
  if (!isComplex())
    return x;
  Expr negated = -x;
  return select(isRealPart(x), x, negated);
}

Expr MatrixBuilder::takeRows(Expr x, int64_t count) {
  Shape sizes(shapeOf(x));
  sizes[getRowAxis()] = count;
  return b.make<SliceOp>(typeOf(x).clone(sizes), Value(x), getRowAxis(), 0,
                         count);
}

Expr MatrixBuilder::keepTriangle(Expr x, bool lower) {
  Expr row = getRow(x), column = getColumn(x);
  return select(compare(lower ? sge : sle, row, column), x, 0);
}

Expr MatrixBuilder::makeDiagonalReal(Expr x) {
  if (!isComplex())
    return x;
  Expr realPart = select(isRealPart(x), x, 0);
  return select(isOnDiagonal(x), realPart, x);
}

Expr MatrixBuilder::getRealDiagonal(Expr x) {
  int64_t order = shapeOf(x)[getRowAxis()], parts = isComplex() ? 2 : 1;
  int64_t count = order * order * parts;
  return b.make<SliceOp>(typeOf(x).clone(shape.with(order)),
                         Value(x.reshape(shape.with(count))), getRowAxis(), 0,
                         count, /*step=*/(order + 1) * parts);
}

Expr MatrixBuilder::buildIdentity() {
  Shape sizes = shape.with({shape.rows, shape.columns});
  if (isComplex())
    sizes.push_back(2);
  Expr ones = b.splat(RankedTensorType::get(sizes, getRealType(element)), 1);
  return makeDiagonalReal(select(isOnDiagonal(ones), ones, 0));
}

Expr MatrixBuilder::getPosition(Expr x, int64_t axis) {
  return b.make<IotaOp>(typeOf(x).clone(b.getI32Type()), /*like=*/Value(),
                        axis);
}

Expr MatrixBuilder::isOnDiagonal(Expr x) {
  Expr row = getRow(x), column = getColumn(x);
  return compare(eq, row, column);
}

Expr MatrixBuilder::isRealPart(Expr x) {
  Expr part = getPosition(x, rankOf(x) - 1);
  return compare(eq, part, part.constant(0));
}

Expr MatrixBuilder::countFromOne(Expr vectors) {
  Expr position = getRow(vectors);
  return b.make<arith::AddIOp>(Value(position), Value(position.constant(1)));
}

Expr MatrixBuilder::compare(arith::CmpIPredicate predicate, Expr x, Expr y) {
  return b.make<arith::CmpIOp>(predicate, Value(x), Value(y));
}

Expr MatrixBuilder::spread(Expr perMatrix, Expr like) {
  return perMatrix.broadcast(like, llvm::to_vector(llvm::seq(getRowAxis())));
}

Expr MatrixBuilder::isFinite(Expr x) { return abs(x) < INFINITY; }

std::pair<Expr, Expr> MatrixBuilder::screen(Expr x) {
  Expr largest = abs(x).reduce(
      ReduceKind::Max, llvm::to_vector(llvm::seq(getRowAxis(), rankOf(x))));
  return {select(isFinite(x), x, 0), (largest < INFINITY).named("finite")};
}

Expr MatrixBuilder::poison(Expr x, Expr valid) {
  return select(spread(valid, x), x, NAN);
}
