// Shape rules of the factorizations and solves.

#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/RuntimeTypes.h"

using namespace mlir;
using namespace fusion;

using Types = SmallVector<RankedTensorType, 5>;

namespace {
/// The sizes of an op's matrices, and the types that are made of them.
struct Matrices : MatrixShape {
  explicit Matrices(Value value)
      : MatrixShape(value), element(elementTypeOf(value)) {}

  RankedTensorType numbers(ArrayRef<int64_t> sizes) const {
    return RankedTensorType::get(with(sizes), element);
  }
  RankedTensorType same() const { return numbers({rows, columns}); }
  RankedTensorType spectrum() const {
    return numbers(getDiagonal()).clone(getRealType(element));
  }
  RankedTensorType integers(ArrayRef<int64_t> sizes) const {
    return numbers(sizes).clone(IntegerType::get(element.getContext(), 32));
  }
  RankedTensorType info() const { return integers({}); }

  Type element;
};
} // namespace

static FailureOr<Matrices> getMatrices(Operation *op, StringRef name,
                                       Value value) {
  if (rankOf(value) < 2)
    return op->emitOpError()
           << name << " has shape " << formatShape(shapeOf(value))
           << ", but needs [..., rows, columns]";
  return Matrices(value);
}

static FailureOr<Matrices> getSquareMatrices(Operation *op, Value value) {
  FailureOr<Matrices> a = getMatrices(op, "a", value);
  if (failed(a))
    return failure();
  std::optional<Shape> order = mergeShapes(a->rows, a->columns);
  if (!order)
    return op->emitOpError() << "a has " << a->rows << " rows and "
                             << a->columns << " columns, but must be square";
  a->rows = a->columns = order->front();
  return a;
}

/// Checks that `other` has `a`'s element type and batch, and then `rank` more
/// axes. What it knows of the batch goes into `a`.
static LogicalResult mergeBatch(Operation *op, Matrices &a, StringRef name,
                                Value other, size_t rank) {
  if (failed(verifyElementType(op, name, other, a.element)))
    return failure();
  std::optional<Shape> merged =
      mergeShapes(shapeOf(other), a.with(Shape(rank, ShapedType::kDynamic)));
  if (!merged)
    return op->emitOpError()
           << name << " has shape " << formatShape(shapeOf(other))
           << ", but needs the batch " << formatShape(a.batch) << " and then "
           << (rank == 1 ? "one axis" : "two axes");
  a.batch.assign(merged->begin(), merged->end() - rank);
  return success();
}

/// Checks the results' number and element types, and returns their shapes.
static FailureOr<Shapes> expectResults(Operation *op, const Types &types) {
  if (op->getNumResults() != types.size())
    return op->emitOpError() << "has " << op->getNumResults()
                             << " results, but needs " << types.size();
  Shapes shapes;
  for (auto [result, type] : llvm::zip_equal(op->getResults(), types)) {
    if (failed(verifyElementType(op,
                                 "result " + Twine(result.getResultNumber()),
                                 result, type.getElementType())))
      return failure();
    shapes.emplace_back(type.getShape());
  }
  return shapes;
}

template <typename OpT>
static FailureOr<Matrices> getSolution(OpT op, Value triangles, Value sides,
                                       bool sharesRows) {
  if (op.getConjugate() && !op.getTranspose())
    return op.emitOpError() << "has conjugate, which needs transpose";
  FailureOr<Matrices> a = getSquareMatrices(op, triangles);
  if (failed(a) || failed(mergeBatch(op, *a, "b", sides, /*rank=*/2)))
    return failure();
  Matrices x(sides);
  x.batch = a->batch;
  int64_t &shared = sharesRows ? x.rows : x.columns;
  std::optional<Shape> order = mergeShapes(shared, a->rows);
  if (!order)
    return op.emitOpError()
           << "b has " << shared << (sharesRows ? " rows" : " columns")
           << ", but needs " << a->rows << ", as a is on its "
           << (op.getLeftSide() ? "left" : "right");
  shared = order->front();
  return x;
}

FailureOr<Shapes> TriangularSolveOp::inferResultShapes() {
  FailureOr<Matrices> x = getSolution(*this, getA(), getB(), getLeftSide());
  if (failed(x))
    return failure();
  return expectResults(*this, {x->same()});
}

FailureOr<Shapes> CholeskyOp::inferResultShapes() {
  FailureOr<Matrices> a = getSquareMatrices(*this, getA());
  if (failed(a))
    return failure();
  return expectResults(*this, {a->same(), a->info()});
}

FailureOr<Shapes> LuOp::inferResultShapes() {
  FailureOr<Matrices> a = getMatrices(*this, "a", getA());
  if (failed(a))
    return failure();
  return expectResults(*this,
                       {a->same(), a->integers(a->getDiagonal()), a->info()});
}

FailureOr<Shapes> GeqrfOp::inferResultShapes() {
  FailureOr<Matrices> a = getMatrices(*this, "a", getA());
  if (failed(a))
    return failure();
  return expectResults(*this,
                       {a->same(), a->numbers(a->getDiagonal()), a->info()});
}

static bool exceeds(int64_t size, int64_t limit) {
  return sizesConflict(size, limit) && size > limit;
}

FailureOr<Shapes> HouseholderProductOp::inferResultShapes() {
  FailureOr<Matrices> r = getMatrices(*this, "r", getR());
  if (failed(r) || failed(mergeBatch(*this, *r, "tau", getTau(), /*rank=*/1)))
    return failure();
  if (exceeds(r->columns, r->rows))
    return emitOpError() << "r has " << r->rows << " rows and " << r->columns
                         << " columns, but must not be wide; slice it to its "
                         << "first " << r->rows << " columns";
  if (int64_t count = shapeOf(getTau()).back(); exceeds(count, r->columns))
    return emitOpError() << "tau has " << count << " reflectors, but r has "
                         << "only " << r->columns << " columns";
  return expectResults(*this, {r->same(), r->info()});
}

FailureOr<Shapes> EighOp::inferResultShapes() {
  FailureOr<Matrices> a = getSquareMatrices(*this, getA());
  if (failed(a))
    return failure();
  return expectResults(*this, {a->spectrum(), a->same(), a->info()});
}

FailureOr<Shapes> SvdOp::inferResultShapes() {
  FailureOr<Matrices> a = getMatrices(*this, "a", getA());
  if (failed(a))
    return failure();
  int64_t m = a->rows, n = a->columns, k = a->getDiagonal();
  return expectResults(
      *this, {a->spectrum(), a->numbers({m, getFullMatrices() ? m : k}),
              a->numbers({getFullMatrices() ? n : k, n}), a->info()});
}

FailureOr<Shapes> SingularValuesOp::inferResultShapes() {
  FailureOr<Matrices> a = getMatrices(*this, "a", getA());
  if (failed(a))
    return failure();
  return expectResults(*this, {a->spectrum(), a->info()});
}

//===----------------------------------------------------------------------===//
// LapackOp
//===----------------------------------------------------------------------===//

static Types getRoutineTypes(Routine routine, const Matrices &a, bool vectors,
                             bool fullMatrices) {
  int64_t m = a.columns, n = a.rows;
  switch (routine) {
  case Routine::Trsm:
    return {a.same()};
  case Routine::Potrf:
  case Routine::Orgqr:
    return {a.same(), a.info()};
  case Routine::Getrf:
    return {a.same(), a.integers(a.getDiagonal()), a.info()};
  case Routine::Geqrf:
    return {a.same(), a.numbers(a.getDiagonal()), a.info()};
  case Routine::Syevd:
  case Routine::Syevj:
    return {a.same(), a.spectrum(), a.info()};
  case Routine::Gesvd:
    if (!vectors)
      return {a.same(), a.spectrum(), a.info()};
    return {a.same(), a.spectrum(), a.numbers({fullMatrices ? m : n, m}),
            a.numbers({n, n}), a.info()};
  case Routine::Gesvdj:
    return {a.same(), a.spectrum(), a.numbers({m, m}), a.numbers({n, n}),
            a.info()};
  }
  llvm_unreachable("unknown routine");
}

LapackOp LapackOp::create(ImplicitLocOpBuilder &builder, Routine routine,
                          ValueRange operands,
                          ArrayRef<std::pair<StringRef, bool>> flags) {
  NamedAttrList attributes;
  attributes.set("routine", RoutineAttr::get(builder.getContext(), routine));
  for (auto [name, isSet] : flags)
    if (isSet)
      attributes.set(name, builder.getUnitAttr());
  Types types = getRoutineTypes(routine, Matrices(operands[0]),
                                bool(attributes.get("vectors")),
                                bool(attributes.get("full_matrices")));
  // Only the batch may have a `?`, and all results share it.
  for (RankedTensorType &type : types)
    type = RankedTensorType::get(type.getShape(), type.getElementType(),
                                 typeOf(operands[0]).getEncoding());
  return create(builder, TypeRange(llvm::to_vector_of<Type>(types)), operands,
                attributes.getAttrs());
}

static bool hasLibrarySizes(LapackOp op, const Matrices &a) {
  int64_t m = a.columns, n = a.rows;
  if (!hasSizes(typeOf(op.getA())) || countOf(op.getA()).getMin() == 0 ||
      ShapedType::isDynamic(a.getDiagonal()) ||
      (op.getOther() && ShapedType::isDynamic(shapeOf(op.getOther()).back())) ||
      std::max(m, n) > INT32_MAX)
    return false;
  switch (op.getRoutine()) {
  case Routine::Potrf:
  case Routine::Syevd:
  case Routine::Syevj:
    return m == n;
  case Routine::Orgqr:
    return m >= n && shapeOf(op.getOther()).back() > 0 &&
           shapeOf(op.getOther()).back() <= n;
  case Routine::Gesvd:
    return m >= n;
  case Routine::Gesvdj:
    return m >= n && m <= LapackOp::jacobiLimit;
  default:
    return true;
  }
}

FailureOr<Shapes> LapackOp::inferResultShapes() {
  bool isTrsm = getRoutine() == Routine::Trsm;
  bool isOrgqr = getRoutine() == Routine::Orgqr;
  if (unsigned count = isTrsm || isOrgqr ? 2 : 1; getNumOperands() != count)
    return emitOpError() << "has " << getNumOperands() << " operands, but "
                         << stringifyRoutine(getRoutine()) << " needs "
                         << count;
  FailureOr<Matrices> a =
      isTrsm ? getSolution(*this, getOther(), getA(), !getLeftSide())
             : getMatrices(*this, "a", getA());
  if (failed(a) ||
      (isOrgqr && failed(mergeBatch(*this, *a, "tau", getOther(), /*rank=*/1))))
    return failure();
  if (!hasLibrarySizes(*this, *a))
    return emitOpError() << "has sizes that no library call takes";
  return expectResults(*this, getRoutineTypes(getRoutine(), *a, getVectors(),
                                              getFullMatrices()));
}

Sizes LapackOp::getProblemSizes() {
  return {product(MatrixSizes(getA()).batch)};
}

Problem LapackOp::getProblem() {
  using Transpose = LapackProblem::Transpose;
  using Vectors = LapackProblem::Vectors;
  MatrixShape a(getA());
  return LapackProblem{
      .routine = static_cast<LapackProblem::Routine>(getRoutine()),
      .type = convertTensorType(getA().getType()).element,
      .batch = getProblemSizes().front().getEstimate(),
      .m = static_cast<int32_t>(a.columns),
      .n = static_cast<int32_t>(a.rows),
      .k = static_cast<int32_t>(getOther() ? shapeOf(getOther()).back()
                                           : a.getDiagonal()),
      .isLeftSide = getLeftSide(),
      .isLower = getLower(),
      .hasUnitDiagonal = getUnitDiagonal(),
      .transpose = getConjugate()   ? Transpose::Conjugate
                   : getTranspose() ? Transpose::Plain
                                    : Transpose::None,
      .vectors = !getVectors()       ? Vectors::None
                 : getFullMatrices() ? Vectors::Full
                                     : Vectors::Thin};
}

OpOperand *LapackOp::getOverwritten() { return &getAMutable(); }
