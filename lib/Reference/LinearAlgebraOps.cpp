// Factorizations and solves, a matrix at a time.

#include "Evaluation.h"
#include "Matrix.h"

#include <numeric>

using namespace mlir;
using namespace fusion;
using namespace fusion::reference;

namespace {
/// One matrix's share of an op's operands and results.
class Member {
public:
  Member(Evaluation &e, int64_t index) : e(e), index(index) {}

  /// A vector is one row.
  Matrix read(unsigned operand) const;
  /// Writes NaN if the matrix has failed.
  void write(unsigned result, const Matrix &matrix);
  void writeIntegers(unsigned result, std::span<int64_t> values) {
    e.write(result, index * std::ssize(values), values);
  }
  void writeInfo(int64_t info) {
    writeIntegers(e.results.size() - 1, std::span(&info, 1));
  }

  void fail(int64_t info) {
    hasFailed = true;
    writeInfo(info);
  }
  /// Fails, and zeroes `a`, unless it is finite.
  void screen(Matrix &a, int64_t diagonal) {
    if (a.isFinite())
      return;
    fail(diagonal + 1);
    a = Matrix(a.rows, a.columns);
  }
  /// What a device may choose freely: random in a perturbed run, else zeros.
  Matrix guess(int64_t rows, int64_t columns) const;
  /// In a perturbed run, adds an iteration's errors, which scale with the whole
  /// matrix rather than with each element.
  void disturb(Matrix &a) const;

private:
  bool holdsComplex() const {
    return isComplex(e.operands[0]->getType().element);
  }
  /// The library's own op is column-major.
  bool isTransposed(Value value) const {
    return isa<LapackOp>(e.op) && rankOf(value) == rankOf(e.op->getOperand(0));
  }

  Evaluation &e;
  int64_t index;
  bool hasFailed = false;
};
} // namespace

Matrix Member::read(unsigned operand) const {
  Value value = e.op->getOperand(operand);
  bool isVector = rankOf(value) < rankOf(e.op->getOperand(0));
  Matrix matrix(isVector ? 1 : MatrixShape(value).rows, shapeOf(value).back());
  size_t parts = holdsComplex() ? 2 : 1;
  std::vector<double> values(matrix.values.size() * parts);
  if (!values.empty())
    e.read(operand, index * std::ssize(values), values);
  for (auto [i, number] : llvm::enumerate(matrix.values))
    number = {values[i * parts], parts == 2 ? values[2 * i + 1] : 0};
  return isTransposed(value) ? matrix.getTranspose() : matrix;
}

void Member::write(unsigned result, const Matrix &matrix) {
  Value value = e.op->getResult(result);
  std::vector<double> values;
  for (Number number :
       isTransposed(value) ? matrix.getTranspose().values : matrix.values) {
    values.push_back(hasFailed ? NAN : number.real());
    if (isa<ComplexType>(elementTypeOf(value)))
      values.push_back(hasFailed ? NAN : number.imag());
  }
  if (!values.empty())
    e.write(result, index * std::ssize(values), values);
}

Matrix Member::guess(int64_t rows, int64_t columns) const {
  Matrix matrix(rows, columns);
  if (e.noise)
    for (Number &value : matrix.values)
      value = {e.noise->draw(), holdsComplex() ? e.noise->draw() : 0};
  return matrix;
}

void Member::disturb(Matrix &a) const {
  if (!e.noise)
    return;
  double size = 0;
  for (int64_t row = 0; row < a.rows; ++row)
    size = std::max(size, getLength(a.getRow(row)));
  for (Number &value : a.values)
    value += size * Number(e.drawError(), holdsComplex() ? e.drawError() : 0);
}

/// In a perturbed run, gives each pair of vectors another sign or phase.
static void turnVectors(Spectrum &spectrum, const Member &m) {
  Matrix turns = m.guess(1, spectrum.right.rows);
  for (auto [row, turn] : llvm::enumerate(turns.values))
    for (Matrix *vectors : {&spectrum.left, &spectrum.right})
      for (Number &value : vectors->getRow(row))
        value *= turn == 0.0 ? 1 : turn / abs(turn);
}

template <typename OpT>
static Matrix solve(OpT op, Matrix a, Matrix b) {
  // `x a = b` is `a^T x^T = b^T`.
  bool isTransposed = op.getTranspose() == op.getLeftSide();
  if (isTransposed)
    a = a.getTranspose();
  if (op.getConjugate())
    a = a.getConjugate();
  if (!op.getLeftSide())
    b = b.getTranspose();
  solveTriangular(a, b, op.getLower() != isTransposed, op.getUnitDiagonal());
  return op.getLeftSide() ? b : b.getTranspose();
}

static void evaluateCholesky(Member &m, bool lower) {
  Matrix a = lower ? m.read(0) : m.read(0).getAdjoint();
  if (int64_t info = factorLowerCholesky(a))
    m.fail(info);
  m.write(0, lower ? a : a.getAdjoint());
}

static void evaluateLu(Member &m) {
  Matrix a = m.read(0);
  std::vector<int64_t> pivots(std::min(a.rows, a.columns));
  std::iota(pivots.begin(), pivots.end(), 1);
  if (a.isFinite())
    m.writeInfo(factorLu(a, pivots));
  else
    m.fail(std::ssize(pivots) + 1);
  m.write(0, a);
  m.writeIntegers(1, pivots);
}

static void evaluateGeqrf(Member &m) {
  Matrix a = m.read(0), tau(1, std::min(a.rows, a.columns));
  m.screen(a, tau.columns);
  factorQr(a, tau.values);
  m.write(0, a);
  m.write(1, tau);
}

static void evaluateHouseholderProduct(Member &m) {
  Matrix r = m.read(0), tau = m.read(1);
  for (int64_t i = 0; i < r.rows; ++i)
    std::ranges::fill(r.getRow(i).subspan(std::min(i, tau.columns)), 0);
  m.screen(r, r.columns);
  m.screen(tau, r.columns);
  m.write(0, multiplyReflectors(r, tau.values));
}

static void mirrorLowerTriangle(Matrix &a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    a(i, i) = a(i, i).real();
    for (int64_t j = 0; j < i; ++j)
      a(j, i) = conj(a(i, j));
  }
}

static void evaluateEigh(Member &m, bool lower, unsigned w, unsigned v) {
  Matrix a = lower ? m.read(0) : m.read(0).getAdjoint();
  mirrorLowerTriangle(a);
  m.screen(a, a.rows);
  m.disturb(a);
  mirrorLowerTriangle(a);
  Spectrum spectrum = decomposeHermitian(a);
  turnVectors(spectrum, m);
  m.write(w, spectrum.values);
  m.write(v, spectrum.left.getTranspose());
}

static Spectrum computeSvd(Member &m, bool full) {
  Matrix a = m.read(0);
  bool isWide = a.rows < a.columns;
  if (isWide)
    a = a.getAdjoint();
  m.screen(a, a.columns);
  m.disturb(a);
  Spectrum spectrum =
      decomposeSingular(a, m.guess(full ? a.rows : a.columns, a.rows));
  turnVectors(spectrum, m);
  if (isWide)
    std::swap(spectrum.left, spectrum.right);
  return spectrum;
}

static void evaluateSvd(SvdOp op, Member &m) {
  Spectrum spectrum = computeSvd(m, op.getFullMatrices());
  m.write(0, spectrum.values);
  m.write(1, spectrum.left.getTranspose());
  m.write(2, spectrum.right.getConjugate());
}

static void evaluateLapackSvd(LapackOp op, Member &m) {
  bool isJacobi = op.getRoutine() == Routine::Gesvdj;
  Spectrum spectrum = computeSvd(m, isJacobi || op.getFullMatrices());
  m.write(1, spectrum.values);
  if (!op.getVectors())
    return;
  m.write(2, spectrum.left.getTranspose());
  m.write(3, isJacobi ? spectrum.right.getTranspose()
                      : spectrum.right.getConjugate());
}

static void evaluateLapack(LapackOp op, Member &m) {
  switch (op.getRoutine()) {
  case Routine::Trsm:
    return m.write(0, solve(op, m.read(1), m.read(0)));
  case Routine::Potrf:
    return evaluateCholesky(m, op.getLower());
  case Routine::Getrf:
    return evaluateLu(m);
  case Routine::Geqrf:
    return evaluateGeqrf(m);
  case Routine::Orgqr:
    return evaluateHouseholderProduct(m);
  case Routine::Syevd:
  case Routine::Syevj:
    return evaluateEigh(m, op.getLower(), /*w=*/1, /*v=*/0);
  case Routine::Gesvd:
  case Routine::Gesvdj:
    return evaluateLapackSvd(op, m);
  }
}

template <typename OpT, typename Evaluate>
static void define(Definitions &d, Evaluate evaluate) {
  d.add<OpT>([=](OpT op, Evaluation &e) {
    int64_t count = llvm::product_of(MatrixShape(op->getOperand(0)).batch);
    for (int64_t index = 0; index < count; ++index) {
      Member member(e, index);
      evaluate(op, member);
    }
  });
}

void reference::defineLinearAlgebraOps(Definitions &d) {
  define<TriangularSolveOp>(d, [](TriangularSolveOp op, Member &m) {
    Matrix a = m.read(0);
    m.write(0, solve(op, a, m.read(1)));
  });
  define<CholeskyOp>(
      d, [](CholeskyOp op, Member &m) { evaluateCholesky(m, op.getLower()); });
  define<LuOp>(d, [](LuOp, Member &m) { evaluateLu(m); });
  define<GeqrfOp>(d, [](GeqrfOp, Member &m) { evaluateGeqrf(m); });
  define<HouseholderProductOp>(d, [](HouseholderProductOp, Member &m) {
    evaluateHouseholderProduct(m);
  });
  define<EighOp>(d, [](EighOp op, Member &m) {
    evaluateEigh(m, op.getLower(), /*w=*/0, /*v=*/1);
  });
  define<SvdOp>(d, evaluateSvd);
  define<SingularValuesOp>(d, [](SingularValuesOp, Member &m) {
    m.write(0, computeSvd(m, /*full=*/false).values);
  });
  define<LapackOp>(d, evaluateLapack);
}
