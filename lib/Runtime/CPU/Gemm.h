// Products of matrices, on the calling thread alone.

#ifndef FUSION_LIB_RUNTIME_CPU_GEMM_H
#define FUSION_LIB_RUNTIME_CPU_GEMM_H

#include "Libraries.h"

namespace fusion::cpu {

/// Part of a `Matmul`: its sizes are the part's, and its operands' strides the
/// whole's. The result is f32 or f64.
struct GemmShape {
  int64_t batch, m, n, k;
  Matmul::Operand a, b;
  /// In elements, from one row of the result to the next, and along the batch.
  int64_t stride, batchStride;
  /// Whether the product is added to what the result holds.
  bool accumulates;
};

/// It takes the shape that it was made for, or any of that kind.
class Gemm {
public:
  virtual ~Gemm() = default;
  virtual uint64_t getScratchBytes(const GemmShape &shape) const { return 0; }
  virtual Status run(const GemmShape &shape, const void *a, const void *b,
                     void *result, void *scratch) const = 0;
};

/// For f32 and bf16 operands. With `takesAnySizes`, oneDNN generates no code
/// for the sizes.
Result<std::shared_ptr<const Gemm>> createOneDnnGemm(const GemmShape &shape,
                                                     bool takesAnySizes);
/// For f32 and bf16 operands of any sizes, with an m of 1.
const Gemm &getVectorGemm();
/// For f64 operands.
Result<std::shared_ptr<const Gemm>> createBlasGemm(const GemmShape &shape);

inline float widenBf16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_GEMM_H
