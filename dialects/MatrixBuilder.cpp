#include "fusion/Dialect/MatrixBuilder.h"

#include <cmath>

using namespace mlir;
using namespace fusion;

using enum arith::CmpIPredicate;

Value MatrixBuilder::asNumbers(Expr x) {
  if (!isComplex())
    return x;
  return b.make<ViewAsComplexOp>(getTensorType(getKeptSizes(x, -1), element),
                                 Value(x));
}

Expr MatrixBuilder::transpose(Expr x) {
  int64_t axis = getRowAxis();
  Sizes sizes = sizesOf(x);
  auto perm = llvm::to_vector(llvm::seq(rankOf(x)));
  std::swap(sizes[axis], sizes[axis + 1]);
  std::swap(perm[axis], perm[axis + 1]);
  return b.make<TransposeOp>(withSizes(x, sizes), Value(x), perm);
}

Expr MatrixBuilder::conjugate(Expr x) {
  if (!isComplex())
    return x;
  Expr negated = -x;
  return select(isRealPart(x), x, negated);
}

Expr MatrixBuilder::takeRows(Expr x, int64_t count) {
  return x.slice(getRowAxis(), 0, count);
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
  return x.reshapeTo(shape.with(Size(order * order * parts)))
      .slice(getRowAxis(), 0, order, /*step=*/(order + 1) * parts);
}

Expr MatrixBuilder::buildIdentity() {
  Sizes sizes = shape.with({shape.rows, shape.columns});
  if (isComplex())
    sizes.push_back(2);
  Expr ones = b.splat(getTensorType(sizes, getRealType(element)), 1);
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
