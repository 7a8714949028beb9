#include "Gemm.h"
#include "OneDnn.h"

using namespace fusion;
using namespace fusion::cpu;

namespace {
class PrimitiveGemm : public Gemm {
public:
  PrimitiveGemm(const OneDnn &library, OneDnn::Matmul matmul)
      : library(library), matmul(std::move(matmul)) {}

  uint64_t getScratchBytes() const override { return matmul.scratchBytes; }
  Status run(const void *a, const void *b, void *result,
             void *scratch) const override {
    SerialScope serial;
    return library.run(matmul, {const_cast<void *>(a), const_cast<void *>(b),
                                result, scratch});
  }

private:
  const OneDnn &library;
  OneDnn::Matmul matmul;
};

/// Multiplies bf16 operands in f32, some of their depth at a time.
class WideningGemm : public Gemm {
public:
  WideningGemm(const OneDnn &library, const GemmShape &shape)
      : library(library), s(shape), depth(std::min<int64_t>(shape.k, 512)) {}

  uint64_t getScratchBytes() const override {
    return (s.m + s.n) * depth * sizeof(float);
  }
  Status run(const void *a, const void *b, void *result,
             void *scratch) const override;

private:
  const OneDnn &library;
  GemmShape s;
  int64_t depth;
};
} // namespace

static std::array<OneDnn::Layout, 3> getLayouts(const GemmShape &s) {
  auto describe = [&](int64_t rows, int64_t columns,
                      const Matmul::Operand &matrix, bool isRowMajor) {
    // Its fastest kernels want even an axis of one to be dense.
    int64_t batchStride = s.batch == 1
                              ? (isRowMajor ? rows : columns) * matrix.stride
                              : matrix.batchStride;
    return OneDnn::Layout{matrix.type == ElementType::BF16,
                          {s.batch, rows, columns},
                          {batchStride, isRowMajor ? matrix.stride : 1,
                           isRowMajor ? 1 : matrix.stride}};
  };
  return {describe(s.m, s.k, s.a, s.a.isKMajor),
          describe(s.k, s.n, s.b, !s.b.isKMajor),
          describe(s.m, s.n, {.stride = s.stride, .batchStride = s.batchStride},
                   /*isRowMajor=*/true)};
}

/// Widens `size` by `depth` elements of a matrix, from depth `first` on, into a
/// dense one of the same order. Returns its stride.
static int64_t widen(const uint16_t *from, const Matmul::Operand &layout,
                     int64_t size, int64_t first, int64_t depth, float *to) {
  int64_t lines = layout.isKMajor ? size : depth;
  int64_t length = layout.isKMajor ? depth : size;
  from += layout.isKMajor ? first : first * layout.stride;
  for (int64_t line = 0; line < lines; ++line)
    std::transform(from + line * layout.stride,
                   from + line * layout.stride + length, to + line * length,
                   widenBf16);
  return length;
}

Status WideningGemm::run(const void *a, const void *b, void *result,
                         void *scratch) const {
  auto *wideA = static_cast<float *>(scratch);
  float *wideB = wideA + s.m * depth;
  SerialScope serial;
  for (int64_t i = 0; i < s.batch; ++i) {
    for (int64_t first = 0; first < s.k; first += depth) {
      int64_t k = std::min(depth, s.k - first);
      int64_t aStride =
          widen(static_cast<const uint16_t *>(a) + i * s.a.batchStride, s.a,
                s.m, first, k, wideA);
      int64_t bStride =
          widen(static_cast<const uint16_t *>(b) + i * s.b.batchStride, s.b,
                s.n, first, k, wideB);
      FUSION_TRY(library.sgemm(
          s.a.isKMajor ? 'N' : 'T', s.b.isKMajor ? 'T' : 'N', s.m, s.n, k,
          wideA, aStride, wideB, bStride, s.accumulates || first > 0,
          static_cast<float *>(result) + i * s.batchStride, s.stride));
    }
  }
  return {};
}

Result<std::shared_ptr<const Gemm>>
cpu::createOneDnnGemm(const GemmShape &shape) {
  const Result<OneDnn> &library = OneDnn::get();
  FUSION_TRY(library);
  if (shape.a.type == ElementType::BF16 && !library->hasBf16())
    return std::make_shared<WideningGemm>(*library, shape);
  SerialScope serial;
  Result<OneDnn::Matmul> matmul =
      library->createMatmul(getLayouts(shape), shape.accumulates);
  FUSION_TRY(matmul);
  return std::make_shared<PrimitiveGemm>(*library, *matmul);
}
