#include "Gemm.h"
#include "OneDnn.h"

using namespace fusion;
using namespace fusion::cpu;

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

namespace {
class PrimitiveGemm : public Gemm {
public:
  PrimitiveGemm(const OneDnn &library, OneDnn::Matmul matmul)
      : library(library), matmul(std::move(matmul)) {}

  uint64_t getScratchBytes(const GemmShape &) const override {
    return matmul.scratchBytes;
  }
  Status run(const GemmShape &, const void *a, const void *b, void *result,
             void *scratch) const override {
    SerialScope serial;
    return library.run(matmul, {const_cast<void *>(a), const_cast<void *>(b),
                                result, scratch});
  }

private:
  const OneDnn &library;
  OneDnn::Matmul matmul;
};

/// A primitive for bf16 operands, which is told its sizes in each run.
class OpenPrimitiveGemm : public Gemm {
public:
  OpenPrimitiveGemm(const OneDnn &library, OneDnn::Matmul matmul)
      : library(library), matmul(std::move(matmul)) {}

  uint64_t getScratchBytes(const GemmShape &) const override {
    return matmul.scratchBytes;
  }
  Status run(const GemmShape &s, const void *a, const void *b, void *result,
             void *scratch) const override {
    SerialScope serial;
    Result<OneDnn::Matmul> sized = library.withLayouts(matmul, getLayouts(s));
    FUSION_TRY(sized);
    return library.run(*sized, {const_cast<void *>(a), const_cast<void *>(b),
                                result, scratch});
  }

private:
  const OneDnn &library;
  OneDnn::Matmul matmul;
};

/// Multiplies f32 operands of any sizes.
class PlainGemm : public Gemm {
public:
  explicit PlainGemm(const OneDnn &library) : library(library) {}

  Status run(const GemmShape &s, const void *a, const void *b, void *result,
             void *) const override {
    SerialScope serial;
    for (int64_t i = 0; i < s.batch; ++i)
      FUSION_TRY(library.sgemm(
          s.a.isKMajor ? 'N' : 'T', s.b.isKMajor ? 'T' : 'N', s.m, s.n, s.k,
          static_cast<const float *>(a) + i * s.a.batchStride, s.a.stride,
          static_cast<const float *>(b) + i * s.b.batchStride, s.b.stride,
          s.accumulates, static_cast<float *>(result) + i * s.batchStride,
          s.stride));
    return {};
  }

private:
  const OneDnn &library;
};

/// Multiplies bf16 operands in f32, some of their depth at a time.
class WideningGemm : public Gemm {
public:
  explicit WideningGemm(const OneDnn &library) : library(library) {}

  uint64_t getScratchBytes(const GemmShape &s) const override {
    return (s.m + s.n) * getDepth(s) * sizeof(float);
  }
  Status run(const GemmShape &s, const void *a, const void *b, void *result,
             void *scratch) const override;

private:
  static int64_t getDepth(const GemmShape &s) {
    return std::min<int64_t>(s.k, 512);
  }

  const OneDnn &library;
};
} // namespace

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

Status WideningGemm::run(const GemmShape &s, const void *a, const void *b,
                         void *result, void *scratch) const {
  int64_t depth = getDepth(s);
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
cpu::createOneDnnGemm(const GemmShape &shape, bool takesAnySizes) {
  const Result<OneDnn> &library = OneDnn::get();
  FUSION_TRY(library);
  if (shape.a.type == ElementType::BF16 && !library->hasBf16())
    return std::make_shared<WideningGemm>(*library);
  if (takesAnySizes && shape.a.type == ElementType::F32)
    return std::make_shared<PlainGemm>(*library);

  SerialScope serial;
  std::array layouts = getLayouts(shape);
  if (takesAnySizes) {
    std::array isRowMajor = {shape.a.isKMajor, !shape.b.isKMajor, true};
    for (size_t i = 0; i < layouts.size(); ++i) {
      std::fill_n(layouts[i].sizes.begin(), 3, OneDnn::anySize);
      layouts[i].strides[0] = layouts[i].strides[isRowMajor[i] ? 1 : 2] =
          OneDnn::anySize;
    }
  }
  Result<OneDnn::Matmul> matmul =
      library->createMatmul(layouts, shape.accumulates);
  FUSION_TRY(matmul);
  if (takesAnySizes)
    return std::make_shared<OpenPrimitiveGemm>(*library, *matmul);
  return std::make_shared<PrimitiveGemm>(*library, *matmul);
}
