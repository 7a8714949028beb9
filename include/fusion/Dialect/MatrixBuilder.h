// Primitives on batches of matrices, for legalization and gradient rules.

#ifndef FUSION_DIALECT_MATRIXBUILDER_H
#define FUSION_DIALECT_MATRIXBUILDER_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {

/// Works on tensors that share a batch, and a real or complex type. Complex
/// ones are handled as pairs of reals, with a last axis of 2.
class MatrixBuilder {
public:
  /// For tensors with the batch and the element type of `matrices`.
  MatrixBuilder(ExprBuilder &b, mlir::Value matrices)
      : b(b), shape(matrices), element(elementTypeOf(matrices)) {}

  /// `value` as reals, and back again.
  Expr read(mlir::Value value) { return b.wrap(value).asReal(); }
  mlir::Value asNumbers(Expr x);

  Expr transpose(Expr x);
  Expr conjugate(Expr x);
  Expr takeRows(Expr x, int64_t count);
  /// Zeroes what lies beyond the diagonal.
  Expr keepTriangle(Expr x, bool lower);
  Expr makeDiagonalReal(Expr x);
  /// Of square matrices, whose order is static.
  Expr getRealDiagonal(Expr x);
  Expr buildIdentity();

  /// Each element's row or column, as i32.
  Expr getRow(Expr x) { return getPosition(x, getRowAxis()); }
  Expr getColumn(Expr x) { return getPosition(x, getRowAxis() + 1); }
  Expr isOnDiagonal(Expr x);
  /// 1, 2, ... along each of `vectors`.
  Expr countFromOne(Expr vectors);
  /// Compares integers.
  Expr compare(mlir::arith::CmpIPredicate predicate, Expr x, Expr y);
  /// Repeats a value for each matrix to the shape of `like`.
  Expr spread(Expr perMatrix, Expr like);

  static Expr isFinite(Expr x);
  /// `x` with zeros for its infinities and NaN, on which an iteration might
  /// never end, and for each matrix whether it had none.
  std::pair<Expr, Expr> screen(Expr x);
  /// NaN for each matrix that is not `valid`.
  Expr poison(Expr x, Expr valid);

protected:
  ExprBuilder &b;

private:
  bool isComplex() const { return llvm::isa<mlir::ComplexType>(element); }
  int64_t getRowAxis() const { return std::ssize(shape.batch); }
  Expr getPosition(Expr x, int64_t axis);
  Expr isRealPart(Expr x);

  MatrixSizes shape;
  mlir::Type element;
};

} // namespace fusion

#endif // FUSION_DIALECT_MATRIXBUILDER_H
