#include "Matrix.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

using namespace fusion;
using namespace fusion::reference;

Matrix Matrix::getIdentity(int64_t rows, int64_t columns) {
  Matrix identity(rows, columns);
  for (int64_t i = 0; i < std::min(rows, columns); ++i)
    identity(i, i) = 1;
  return identity;
}

Matrix Matrix::getTranspose() const {
  Matrix transpose(columns, rows);
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j)
      transpose(j, i) = (*this)(i, j);
  return transpose;
}

Matrix Matrix::getConjugate() const {
  Matrix conjugate = *this;
  for (Number &value : conjugate.values)
    value = conj(value);
  return conjugate;
}

bool Matrix::isFinite() const {
  return std::ranges::all_of(values, [](Number value) {
    return std::isfinite(value.real()) && std::isfinite(value.imag());
  });
}

/// Keeps an infinite real from making a NaN of its zero imaginary part.
static Number times(Number x, Number y) {
  return x.imag() == 0 && y.imag() == 0 ? x.real() * y.real() : x * y;
}
static Number over(Number x, Number y) {
  return x.imag() == 0 && y.imag() == 0 ? x.real() / y.real() : x / y;
}

static void subtractMultiple(Numbers from, Number factor, Numbers other) {
  for (size_t i = 0; i < from.size(); ++i)
    from[i] -= times(factor, other[i]);
}

static void divide(Numbers values, Number divisor) {
  for (Number &value : values)
    value = over(value, divisor);
}

static double getLargest(Numbers values) {
  double largest = 0;
  for (Number value : values)
    largest =
        std::max({largest, std::abs(value.real()), std::abs(value.imag())});
  return largest;
}

double reference::getLength(Numbers values) {
  double scale = getLargest(values), sum = 0;
  if (scale == 0)
    return 0;
  for (Number value : values)
    sum += norm(value / scale);
  return scale * std::sqrt(sum);
}

Number reference::getInnerProduct(Numbers x, Numbers y) {
  Number sum;
  for (size_t i = 0; i < x.size(); ++i)
    sum += conj(x[i]) * y[i];
  return sum;
}

double reference::orthonormalize(Matrix &a, int64_t row) {
  Numbers vector = a.getRow(row);
  // The second time removes the rounding errors of the first.
  for (int time = 0; time < 2; ++time)
    for (int64_t i = 0; i < row; ++i)
      subtractMultiple(vector, getInnerProduct(a.getRow(i), vector),
                       a.getRow(i));
  double length = getLength(vector);
  if (length > 0)
    divide(vector, length);
  return length;
}

//===----------------------------------------------------------------------===//
// Elimination
//===----------------------------------------------------------------------===//

void reference::solveTriangular(const Matrix &a, Matrix &b, bool lower,
                                bool unitDiagonal) {
  auto getIndex = [&](int64_t step) {
    return lower ? step : a.rows - 1 - step;
  };
  for (int64_t step = 0; step < a.rows; ++step) {
    int64_t i = getIndex(step);
    for (int64_t done = 0; done < step; ++done)
      subtractMultiple(b.getRow(i), a(i, getIndex(done)),
                       b.getRow(getIndex(done)));
    if (!unitDiagonal)
      divide(b.getRow(i), a(i, i));
  }
}

int64_t reference::factorLowerCholesky(Matrix &a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    Numbers row = a.getRow(i);
    for (int64_t j = 0; j < i; ++j)
      row[j] = (row[j] - getInnerProduct(a.getRow(j).first(j), row)) /
               a(j, j).real();
    double pivot = (row[i] - getInnerProduct(row.first(i), row)).real();
    if (pivot <= 0 || !std::isfinite(pivot))
      return i + 1;
    row[i] = std::sqrt(pivot);
    std::ranges::fill(row.subspan(i + 1), 0);
  }
  return 0;
}

int64_t reference::factorLu(Matrix &a, std::span<int64_t> pivots) {
  // LAPACK ranks pivots by this, and not by their modulus.
  auto getSize = [](Number x) {
    return std::abs(x.real()) + std::abs(x.imag());
  };
  int64_t info = 0;
  for (int64_t j = 0; j < std::ssize(pivots); ++j) {
    int64_t pivot = j;
    for (int64_t i = j + 1; i < a.rows; ++i)
      if (getSize(a(i, j)) > getSize(a(pivot, j)))
        pivot = i;
    pivots[j] = pivot + 1;
    if (a(pivot, j) == 0.0) {
      info = info ? info : j + 1;
      continue;
    }
    std::ranges::swap_ranges(a.getRow(j), a.getRow(pivot));
    for (int64_t i = j + 1; i < a.rows; ++i) {
      a(i, j) = over(a(i, j), a(j, j));
      subtractMultiple(a.getRow(i).subspan(j + 1), a(i, j),
                       a.getRow(j).subspan(j + 1));
    }
  }
  return info;
}

//===----------------------------------------------------------------------===//
// Reflectors
//===----------------------------------------------------------------------===//

/// Applies `I - tau v v^H` to `x`, where `v` is a one and then `tail`.
static void reflect(Numbers x, Number tau, Numbers tail) {
  Number factor = tau * (x[0] + getInnerProduct(tail, x.subspan(1)));
  x[0] -= factor;
  subtractMultiple(x.subspan(1), factor, tail);
}

void reference::factorQr(Matrix &a, Numbers tau) {
  Matrix columns = a.getTranspose();
  for (int64_t j = 0; j < std::ssize(tau); ++j) {
    Numbers column = columns.getRow(j).subspan(j), tail = column.subspan(1);
    Number alpha = column[0];
    if (getLargest(tail) == 0 && alpha.imag() == 0)
      continue;
    double beta = -std::copysign(getLength(column), alpha.real());
    tau[j] = (beta - alpha) / beta;
    column[0] = beta;
    divide(tail, alpha - beta);
    for (int64_t later = j + 1; later < a.columns; ++later)
      reflect(columns.getRow(later).subspan(j), conj(tau[j]), tail);
  }
  a = columns.getTranspose();
}

Matrix reference::multiplyReflectors(const Matrix &r, Numbers tau) {
  Matrix reflectors = r.getTranspose();
  Matrix columns = Matrix::getIdentity(r.columns, r.rows);
  for (int64_t j = std::ssize(tau) - 1; j >= 0; --j)
    for (int64_t column = j; column < r.columns; ++column)
      reflect(columns.getRow(column).subspan(j), tau[j],
              reflectors.getRow(j).subspan(j + 1));
  return columns.getTranspose();
}

//===----------------------------------------------------------------------===//
// Jacobi's methods
//===----------------------------------------------------------------------===//

namespace {
/// The unitary J that makes `J^H [[pp, pq], [conj(pq), qq]] J` diagonal.
struct Rotation {
  Rotation(double pp, Number pq, double qq) {
    double ratio = (qq - pp) / (2 * abs(pq));
    double tangent =
        std::copysign(1, ratio) / (std::abs(ratio) + std::hypot(1, ratio));
    cosine = 1 / std::hypot(1, tangent);
    sine = pq / abs(pq) * (tangent * cosine);
  }

  /// `[p, q] J`.
  void apply(Number &p, Number &q) const {
    Number first = cosine * p - conj(sine) * q;
    q = sine * p + cosine * q;
    p = first;
  }
  void applyToRows(Matrix &a, int64_t p, int64_t q) const {
    for (int64_t j = 0; j < a.columns; ++j)
      apply(a(p, j), a(q, j));
  }

  double cosine;
  Number sine;
};
} // namespace

/// Calls `rotate(p, q)` on all pairs, until it returns false for each.
template <typename Rotate>
static void sweep(int64_t order, Rotate rotate) {
  // Convergence is quadratic, and takes about ten.
  constexpr int maxSweeps = 60;
  bool hasChanged = true;
  for (int sweep = 0; sweep < maxSweeps && std::exchange(hasChanged, false);
       ++sweep)
    for (int64_t p = 0; p < order; ++p)
      for (int64_t q = p + 1; q < order; ++q)
        hasChanged |= rotate(p, q);
}

/// Brings `a` to where its squares cannot overflow. Returns the divisor.
static double rescale(Matrix &a) {
  double largest = getLargest(a.values);
  double scale = largest == 0 ? 1 : std::ldexp(1, std::ilogb(largest));
  divide(a.values, scale);
  return scale;
}

/// The positions of `keys`, from the least to the greatest.
static std::vector<int64_t> getOrder(const std::vector<double> &keys) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t i) { return std::pair(keys[i], i); });
  return order;
}

Spectrum reference::decomposeHermitian(Matrix a) {
  int64_t n = a.rows;
  double scale = rescale(a);
  Matrix vectors = Matrix::getIdentity(n, n);
  sweep(n, [&](int64_t p, int64_t q) {
    if (abs(a(p, q)) <= DBL_EPSILON / 1024)
      return false;
    Rotation rotation(a(p, p).real(), a(p, q), a(q, q).real());
    rotation.applyToRows(vectors, p, q);
    for (int64_t i = 0; i < n; ++i)
      rotation.apply(a(i, p), a(i, q));
    rotation.sine = conj(rotation.sine);
    rotation.applyToRows(a, p, q);
    a(p, q) = a(q, p) = 0;
    return true;
  });

  std::vector<double> values(n);
  for (int64_t i = 0; i < n; ++i)
    values[i] = a(i, i).real() * scale;
  Matrix sortedValues(1, n), sorted(n, n);
  for (int64_t to = 0; int64_t from : getOrder(values)) {
    sortedValues(0, to) = values[from];
    std::ranges::copy(vectors.getRow(from), sorted.getRow(to++).begin());
  }
  return {sortedValues, sorted, sorted};
}

/// Makes `row` a unit vector that is orthogonal to the rows before it.
static void complete(Matrix &a, int64_t row) {
  // Some axis has at least twice this outside the others' span.
  double enough = 0.5 / std::sqrt(a.columns);
  for (int64_t axis = row; orthonormalize(a, row) < enough; ++axis) {
    std::ranges::fill(a.getRow(row), 0);
    a(row, axis % a.columns) = 1;
  }
}

Spectrum reference::decomposeSingular(const Matrix &a, Matrix guesses) {
  int64_t n = a.columns;
  Matrix columns = a.getTranspose(), vectors = Matrix::getIdentity(n, n);
  double scale = rescale(columns);
  constexpr double negligible = DBL_EPSILON * DBL_EPSILON;
  sweep(n, [&](int64_t p, int64_t q) {
    Numbers x = columns.getRow(p), y = columns.getRow(q);
    double pp = getInnerProduct(x, x).real(), qq = getInnerProduct(y, y).real();
    Number pq = getInnerProduct(x, y);
    if (abs(pq) <= 2 * DBL_EPSILON * std::sqrt(pp * qq) ||
        std::min(pp, qq) <= negligible * negligible)
      return false;
    Rotation rotation(pp, pq, qq);
    rotation.applyToRows(columns, p, q);
    rotation.applyToRows(vectors, p, q);
    return true;
  });

  std::vector<double> negated(n);
  for (int64_t i = 0; i < n; ++i)
    negated[i] = -getLength(columns.getRow(i));
  Spectrum result{{1, n}, std::move(guesses), {n, n}};
  for (int64_t to = 0; int64_t from : getOrder(negated)) {
    double length = -negated[from];
    result.values(0, to) = length * scale;
    if (length > negligible) {
      divide(columns.getRow(from), length);
      std::ranges::copy(columns.getRow(from), result.left.getRow(to).begin());
    }
    std::ranges::copy(vectors.getRow(from), result.right.getRow(to++).begin());
  }
  for (int64_t row = 0; row < result.left.rows; ++row)
    complete(result.left, row);
  return result;
}
