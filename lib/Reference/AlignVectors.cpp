#include "AlignVectors.h"

#include "Matrix.h"
#include "fusion/Dialect/Ops.h"

using namespace mlir;
using namespace fusion;
using namespace fusion::reference;

/// The vectors are rows. Each of the first `count` may change its phase. The
/// rest may be any basis of the space that they span.
static Matrix align(Matrix actual, Matrix expected, int64_t count) {
  if (!actual.isFinite() || !expected.isFinite())
    return expected;
  Matrix aligned(expected.rows, expected.columns);
  for (int64_t row = 0; row < expected.rows; ++row) {
    bool isFree = row >= count;
    for (int64_t basis :
         llvm::seq(std::min(row, count), isFree ? expected.rows : row + 1)) {
      Number part = getInnerProduct(expected.getRow(basis), actual.getRow(row));
      for (int64_t i = 0; i < expected.columns; ++i)
        aligned(row, i) += part * expected(basis, i);
    }
    // Nothing valid is near, and the comparison will say so.
    if (orthonormalize(aligned, row) == 0)
      return expected;
  }
  return aligned;
}

static void alignBatch(Value vectors, bool areColumns, const Tensor &actual,
                       Tensor &expected) {
  MatrixShape shape(vectors);
  int64_t count =
      MatrixShape(vectors.getDefiningOp()->getOperand(0)).getDiagonal();
  bool isComplex = isa<ComplexType>(elementTypeOf(vectors));
  int64_t parts = isComplex ? 2 : 1;
  std::vector<double> values(shape.rows * shape.columns * parts);
  for (int64_t first = 0; first < expected.getValueCount();
       first += std::ssize(values)) {
    auto read = [&](const Tensor &tensor) {
      tensor.read(first, values);
      Matrix matrix(shape.rows, shape.columns);
      for (auto [i, number] : llvm::enumerate(matrix.values))
        number = {values[i * parts], isComplex ? values[2 * i + 1] : 0};
      return areColumns ? matrix.getTranspose() : matrix;
    };
    Matrix aligned = align(read(actual), read(expected), count);
    if (areColumns)
      aligned = aligned.getTranspose();
    for (auto [i, value] : llvm::enumerate(values)) {
      Number number = aligned.values[i / parts];
      value = i % parts ? number.imag() : number.real();
    }
    expected.write(first, values);
  }
}

void reference::alignVectors(func::FuncOp function,
                             std::span<const Tensor> actual,
                             std::span<Tensor> expected) {
  for (auto [index, returned] :
       llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Value value = returned;
    while (isa_and_nonnull<ReshapeOp, ViewAsRealOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    auto eigh = value.getDefiningOp<EighOp>();
    auto svd = value.getDefiningOp<SvdOp>();
    bool areColumns =
        (eigh && value == eigh.getV()) || (svd && value == svd.getU());
    if (areColumns || (svd && value == svd.getVh()))
      alignBatch(value, areColumns, actual[index], expected[index]);
  }
}
