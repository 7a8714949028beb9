// One matrix, and the textbook's factorizations of it.

#ifndef FUSION_LIB_REFERENCE_MATRIX_H
#define FUSION_LIB_REFERENCE_MATRIX_H

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace fusion::reference {

/// Real matrices are complex ones whose imaginary parts stay zero.
using Number = std::complex<double>;
using Numbers = std::span<Number>;

/// Row-major.
struct Matrix {
  Matrix(int64_t rows, int64_t columns)
      : rows(rows), columns(columns), values(rows * columns) {}
  static Matrix getIdentity(int64_t rows, int64_t columns);

  Number &operator()(int64_t row, int64_t column) {
    return values[row * columns + column];
  }
  Number operator()(int64_t row, int64_t column) const {
    return values[row * columns + column];
  }
  Numbers getRow(int64_t row) {
    return Numbers(values).subspan(row * columns, columns);
  }
  Matrix getTranspose() const;
  Matrix getConjugate() const;
  Matrix getAdjoint() const { return getTranspose().getConjugate(); }
  bool isFinite() const;

  int64_t rows, columns;
  std::vector<Number> values;
};

double getLength(Numbers values);
/// `x^H y`.
Number getInnerProduct(Numbers x, Numbers y);
/// Takes from row `row` its parts along the orthonormal rows before it, and
/// normalizes it. Returns the length that it had in between.
double orthonormalize(Matrix &a, int64_t row);

/// Overwrites `b` with the solution of `a x = b`.
void solveTriangular(const Matrix &a, Matrix &b, bool lower, bool unitDiagonal);

// These work in place, with LAPACK's conventions. An integer is its `info`.
int64_t factorLowerCholesky(Matrix &a);
int64_t factorLu(Matrix &a, std::span<int64_t> pivots);
void factorQr(Matrix &a, Numbers tau);
Matrix multiplyReflectors(const Matrix &r, Numbers tau);

/// `a = u diag(values) v^H`, where the rows of `left` and `right` are the
/// columns of `u` and `v`.
struct Spectrum {
  Matrix values, left, right;
};
/// Ascending. `a` is finite, and has both triangles.
Spectrum decomposeHermitian(Matrix a);
/// Descending. `a` is finite, and not wide. The first candidates for the
/// vectors that `a` leaves open are the rows of `guesses`, which `left`
/// replaces.
Spectrum decomposeSingular(const Matrix &a, Matrix guesses);

} // namespace fusion::reference

#endif // FUSION_LIB_REFERENCE_MATRIX_H
