// Turns each factorization and solve into a `fusion.lapack`, and primitives
// around it.
//
// The libraries are column-major, so they see a tensor's matrices transposed.
// Where the transposed problem is as good, it is solved instead of a copy.

#include "Rewrite.h"
#include "SupportedOps.h"
#include "fusion/Dialect/Attributes.h"
#include "fusion/Dialect/MatrixBuilder.h"
#include "fusion/Transforms/Passes.h"

namespace fusion {
#define GEN_PASS_DEF_LEGALIZELINALGPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

using Results = SmallVector<Value>;
using enum arith::CmpIPredicate;

namespace {
/// Builds the results of one op, as reals. A null one is one that nothing uses.
class Legalizer : MatrixBuilder {
public:
  Legalizer(ExprBuilder &b, Value matrices, bool useJacobi)
      : MatrixBuilder(b, matrices), shape(matrices), useJacobi(useJacobi) {}

  Results build(TriangularSolveOp op);
  Results build(CholeskyOp op);
  Results build(LuOp op);
  Results build(GeqrfOp op);
  Results build(HouseholderProductOp op);
  Results build(EighOp op);
  Results build(SvdOp op) {
    return buildSvd(op.getA(),
                    !op.getU().use_empty() || !op.getVh().use_empty(),
                    op.getFullMatrices());
  }
  Results build(SingularValuesOp op) {
    Results all = buildSvd(op.getA(), /*vectors=*/false, /*full=*/false);
    return {all.front(), all.back()};
  }

private:
  SmallVector<Expr> call(Routine routine, ArrayRef<Expr> operands,
                         ArrayRef<std::pair<StringRef, bool>> flags = {});
  /// `info`, but one past the diagonal where a matrix is not `finite`.
  Expr report(Expr info, Expr finite) {
    return select(finite, info, shape.getDiagonal() + 1);
  }
  bool prefersJacobi() const {
    return useJacobi &&
           std::max(shape.rows, shape.columns) <= LapackOp::jacobiLimit;
  }
  Results buildSvd(Value a, bool vectors, bool full);

  /// Only the batch may have a `?`.
  MatrixShape shape;
  bool useJacobi;
};
} // namespace

SmallVector<Expr> Legalizer::call(Routine routine, ArrayRef<Expr> operands,
                                  ArrayRef<std::pair<StringRef, bool>> flags) {
  auto numbers =
      llvm::map_to_vector(operands, [&](Expr x) { return asNumbers(x); });
  auto op = LapackOp::create(b, routine, numbers, flags);
  return llvm::map_to_vector(op->getResults(),
                             [&](Value result) { return read(result); });
}

/// `op(a) x = b` is `x^T op(a^T) = b^T`.
Results Legalizer::build(TriangularSolveOp op) {
  return {call(Routine::Trsm, {read(op.getB()), read(op.getA())},
               {{"left_side", !op.getLeftSide()},
                {"lower", !op.getLower()},
                {"transpose", op.getTranspose()},
                {"conjugate", op.getConjugate()},
                {"unit_diagonal", op.getUnitDiagonal()}})[0]};
}

/// `a = l l^H` is `a^T = u^H u`, with `u = l^T`.
Results Legalizer::build(CholeskyOp op) {
  auto out =
      call(Routine::Potrf, {read(op.getA())}, {{"lower", !op.getLower()}});
  // Not every library stops at a NaN, and none at an infinity. Either reaches
  // the diagonal in its own row.
  Expr diagonal = getRealDiagonal(out[0]);
  Expr order = countFromOne(diagonal);
  Expr none = order.constant(shape.rows + 1);
  Expr stopped = select(compare(eq, order, spread(out[1], order)), order, none);
  Expr first =
      select(isFinite(diagonal), stopped, order).reduce(ReduceKind::Min, -1);
  Expr succeeded = compare(sgt, first, first.constant(shape.rows));
  return {poison(keepTriangle(out[0], op.getLower()), succeeded),
          select(succeeded, first.constant(0), first)};
}

Results Legalizer::build(LuOp op) {
  auto [a, finite] = screen(transpose(read(op.getA())));
  auto out = call(Routine::Getrf, {a});
  Expr noSwaps = countFromOne(out[1]);
  return {transpose(poison(out[0], finite)),
          select(spread(finite, out[1]), out[1], noSwaps),
          report(out[2], finite)};
}

Results Legalizer::build(GeqrfOp op) {
  auto [a, finite] = screen(transpose(read(op.getA())));
  auto out = call(Routine::Geqrf, {a});
  return {transpose(poison(out[0], finite)), poison(out[1], finite),
          report(out[2], finite)};
}

Results Legalizer::build(HouseholderProductOp op) {
  Expr packed = transpose(read(op.getR()));
  Expr column = getRow(packed);
  Expr isUsed =
      compare(slt, column, column.constant(shapeOf(op.getTau()).back()));
  Expr below = select(compare(sgt, getColumn(packed), column), packed, 0);
  auto [r, isFiniteR] = screen(select(isUsed, below, 0));
  auto [tau, isFiniteTau] = screen(read(op.getTau()));
  Expr finite = b.make<arith::AndIOp>(Value(isFiniteR), Value(isFiniteTau));
  auto out = call(Routine::Orgqr, {r, tau});
  return {transpose(poison(out[0], finite)), report(out[1], finite)};
}

/// `a^T` is `a`'s conjugate, and so are its eigenvectors.
Results Legalizer::build(EighOp op) {
  bool vectors = !op.getV().use_empty();
  auto [a, finite] =
      screen(makeDiagonalReal(keepTriangle(read(op.getA()), op.getLower())));
  auto out = call(prefersJacobi() ? Routine::Syevj : Routine::Syevd, {a},
                  {{"lower", !op.getLower()}, {"vectors", vectors}});
  Expr info = report(out[2], finite);
  Expr succeeded = compare(eq, info, info.constant(0));
  return {poison(out[1], succeeded),
          vectors ? transpose(conjugate(poison(out[0], succeeded))) : Value(),
          info};
}

/// The libraries want tall matrices. A wide `a = u s v^H` is the tall
/// `a^T = (v^H)^T s u^T`, whose factors need no copies either.
Results Legalizer::buildSvd(Value matrices, bool vectors, bool full) {
  bool isTall = shape.rows > shape.columns;
  auto [a, finite] =
      screen(isTall ? transpose(read(matrices)) : read(matrices));
  auto out = call(prefersJacobi() ? Routine::Gesvdj : Routine::Gesvd, {a},
                  {{"vectors", vectors}, {"full_matrices", vectors && full}});
  Expr info = report(out.back(), finite);
  Expr succeeded = compare(eq, info, info.constant(0));
  Expr s = poison(out[1], succeeded);
  if (!vectors)
    return {s, Value(), Value(), info};

  if (prefersJacobi() && !full)
    out[2] = takeRows(out[2], shape.getDiagonal());
  Expr u = poison(out[2], succeeded), vh = poison(out[3], succeeded);
  if (prefersJacobi())
    vh = transpose(conjugate(vh));
  if (isTall)
    return {s, transpose(u), transpose(vh), info};
  return {s, vh, u, info};
}

/// Whether `op` has no matrices, no elements in them, or no reflectors.
static bool hasNothingToDo(Operation *op) {
  return llvm::any_of(op->getOperands(),
                      [](Value operand) { return countOf(operand) == 0; });
}

/// Of such an op, the only matrices with elements are orthogonal ones.
static Value buildTrivial(Value result, Value matrices, ExprBuilder &b) {
  if (countOf(result) == 0 || rankOf(result) != rankOf(matrices))
    return b.zeros(typeOf(result));
  return MatrixBuilder(b, result).buildIdentity().asTypeOf(result);
}

namespace {
template <typename OpT>
struct Legalize : OpRewritePattern<OpT> {
  Legalize(MLIRContext *context, bool useJacobi)
      : OpRewritePattern<OpT>(context), useJacobi(useJacobi) {}

  LogicalResult matchAndRewrite(OpT op,
                                PatternRewriter &rewriter) const override {
    ExprBuilder b(op, rewriter.getListener());
    Value matrices = op->getOperand(0);
    Results results;
    if (hasNothingToDo(op)) {
      for (Value result : op->getResults())
        results.push_back(buildTrivial(result, matrices, b));
    } else {
      results = Legalizer(b, matrices, useJacobi).build(op);
      for (auto [value, result] : llvm::zip_equal(results, op->getResults()))
        value =
            value ? b.wrap(value).asTypeOf(result) : b.zeros(typeOf(result));
    }
    replaceKeepingNames(rewriter, op, results);
    return success();
  }

  bool useJacobi;
};
} // namespace

/// The gradient of singular values needs the vectors. One call serves both.
static void shareSvd(SingularValuesOp op) {
  for (Operation *user : op.getA().getUsers()) {
    auto svd = dyn_cast<SvdOp>(user);
    if (!svd)
      continue;
    if (op->isBeforeInBlock(svd))
      svd->moveBefore(op);
    op->replaceAllUsesWith(ValueRange{svd.getS(), svd.getInfo()});
    return;
  }
}

static LogicalResult verifyLegalizable(Operation *op) {
  // syevd's workspace is two matrices, whose elements are counted in 32 bits.
  constexpr int64_t limit = 1'000'000'000;
  if (isa<LapackOp>(op) || hasNothingToDo(op))
    return success();
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    if (rankOf(value) != rankOf(op->getOperand(0)))
      continue;
    if (MatrixShape shape(value); shape.rows * shape.columns > limit)
      return emitError(op->getLoc())
             << "each matrix of " << value.getType() << " has "
             << shape.rows * shape.columns
             << " elements, but the libraries take at most " << limit;
  }
  return success();
}

namespace {
struct LegalizeLinalgPass
    : fusion::impl::LegalizeLinalgPassBase<LegalizeLinalgPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<Target> target = resolveTarget(function, arch, smCount);
    if (failed(target) || failed(verifySpecialized(function)))
      return signalPassFailure();
    if (function.getOps<LinearAlgebraOpInterface>().empty())
      return markAllAnalysesPreserved();
    // Vectors are computed only if they have a use.
    eraseDeadOps(function.front());
    for (Operation *op : function.getOps<LinearAlgebraOpInterface>())
      if (failed(verifyLegalizable(op)))
        return signalPassFailure();
    llvm::for_each(llvm::to_vector(function.getOps<SingularValuesOp>()),
                   shareSvd);

    // LAPACK has no counterparts of cuSOLVER's Jacobi routines.
    bool useJacobi = std::holds_alternative<GpuTarget>(*target);
    RewritePatternSet patterns(&getContext());
    patterns
        .add<Legalize<TriangularSolveOp>, Legalize<CholeskyOp>, Legalize<LuOp>,
             Legalize<GeqrfOp>, Legalize<HouseholderProductOp>,
             Legalize<EighOp>, Legalize<SvdOp>, Legalize<SingularValuesOp>>(
            &getContext(), useJacobi);
    patterns.add(cancelViews);
    if (failed(applyWithoutFolding(function, std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
