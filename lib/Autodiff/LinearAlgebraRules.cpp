// Gradients of factorizations and solves, for real matrices.

#include "Rules.h"
#include "fusion/Dialect/DotBuilder.h"
#include "fusion/Dialect/MatrixBuilder.h"

using namespace mlir;
using namespace fusion;

/// The products of two batches of matrices.
static Expr multiply(Expr a, Expr b) {
  int64_t rowAxis = rankOf(a) - 2;
  auto batch = llvm::to_vector<4>(llvm::seq(rowAxis));
  return dot(a, b, {{batch, {rowAxis + 1}}, {batch, {rowAxis}}},
             elementTypeOf(a));
}

static Expr scaleColumns(Expr matrices, Expr factors) {
  return matrices * factors.spread(matrices, -2);
}

static Expr solve(Expr a, Expr b, bool leftSide, bool lower, bool transpose,
                  bool unitDiagonal = false) {
  return a.getBuilder().make<TriangularSolveOp>(
      typeOf(b), Value(a), Value(b), leftSide, lower, transpose,
      /*conjugate=*/false, unitDiagonal);
}

static void differentiate(TriangularSolveOp op, Pullback &p, MatrixBuilder &m) {
  Expr db = solve(p.wrap(op.getA()), p.cotangent(op), op.getLeftSide(),
                  op.getLower(), !op.getTranspose(), op.getUnitDiagonal());
  Expr xT = m.transpose(p.wrap(op));
  Expr da = op.getLeftSide() ? multiply(db, xT) : multiply(xT, db);
  da = -(op.getTranspose() ? m.transpose(da) : da);
  if (op.getUnitDiagonal()) {
    Expr zeros = da.constant(0);
    da = select(m.isOnDiagonal(da), zeros, da);
  }
  p.accumulate(op.getA(), m.keepTriangle(da, op.getLower()));
  p.accumulate(op.getB(), db);
}

/// `da = l^-T s l^-1`, where `2 s` mirrors the lower triangle of `l^T dl`.
static void differentiate(CholeskyOp op, Pullback &p, MatrixBuilder &m) {
  bool lower = op.getLower();
  Expr factor = p.wrap(op.getFactor());
  // What reaches the other triangle's zeros may be infinite, as from a log.
  Expr dFactor = m.keepTriangle(p.cotangent(op.getFactor()), lower);
  Expr factorT = m.transpose(factor);
  Expr half = 0.5 * m.keepTriangle(lower ? multiply(factorT, dFactor)
                                         : multiply(dFactor, factorT),
                                   lower);
  Expr mirrored = half + m.transpose(half);
  Expr s = select(m.isOnDiagonal(half), half, mirrored);
  s = solve(factor, s, /*leftSide=*/true, lower, /*transpose=*/lower);
  s = solve(factor, s, /*leftSide=*/false, lower, /*transpose=*/!lower);
  // This makes it symmetric to the bit.
  p.accumulate(op.getA(), 0.5 * (s + m.transpose(s)));
}

/// `da = v (diag(dw) + skew(v^T dv) / gaps) v^T`.
static void differentiate(EighOp op, Pullback &p, MatrixBuilder &m) {
  Expr w = p.wrap(op.getW()), v = p.wrap(op.getV()), vT = m.transpose(v);
  Expr left = scaleColumns(v, p.cotangent(op.getW()));
  if (p.hasCotangent(op.getV())) {
    Expr inner = multiply(vT, p.cotangent(op.getV()));
    Expr skew = 0.5 * (inner - m.transpose(inner));
    Expr ofColumn = w.spread(v, -2), ofRow = w.spread(v, -1);
    Expr gaps = ofColumn - ofRow;
    // Equal values do no harm if nothing depends on how their vectors turn.
    Expr ones = gaps.constant(1);
    Expr isHarmless = isEqual(max(abs(gaps), abs(skew)), 0);
    left = left + multiply(v, skew / select(isHarmless, ones, gaps));
  }
  p.accumulate(op.getA(), multiply(left, vT));
}

/// `da = u diag(ds) v^H`.
static void pullBackValues(Value a, Value s, Pullback &p) {
  MatrixSizes shape(a);
  auto matrices = [&](const Size &rows, const Size &columns) {
    return withSizes(a, shape.with({rows, columns}));
  };
  ExprBuilder &b = p.getBuilder();
  auto svd =
      SvdOp::create(b, s.getType(), matrices(shape.rows, shape.getDiagonal()),
                    matrices(shape.getDiagonal(), shape.columns),
                    getTensorType(shape.batch, b.getI32Type()), a);
  p.accumulate(a, multiply(scaleColumns(p.wrap(svd.getU()), p.cotangent(s)),
                           p.wrap(svd.getVh())));
}

static void differentiate(SingularValuesOp op, Pullback &p, MatrixBuilder &) {
  pullBackValues(op.getA(), op.getS(), p);
}

static LogicalResult differentiateSvd(SvdOp op, Pullback &p) {
  if (isa<ComplexType>(elementTypeOf(op.getA())) || p.hasCotangent(op.getU()) ||
      p.hasCotangent(op.getVh()))
    return Pullback::refuse(op);
  pullBackValues(op.getA(), op.getS(), p);
  return success();
}

template <typename OpT>
static LogicalResult differentiateReal(OpT op, Pullback &p) {
  if (isa<ComplexType>(elementTypeOf(op.getA())))
    return Pullback::refuse(op);
  MatrixBuilder matrices(p.getBuilder(), op.getA());
  differentiate(op, p, matrices);
  return success();
}

void fusion::attachLinearAlgebraRules(MLIRContext &context) {
  attachRule<[](auto op, Pullback &p) { return differentiateReal(op, p); },
             TriangularSolveOp, CholeskyOp, EighOp, SingularValuesOp>(context);
  attachRule<differentiateSvd, SvdOp>(context);
}
