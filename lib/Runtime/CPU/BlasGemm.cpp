#include "Gemm.h"

#include "fusion/Support/Blas.h"

using namespace fusion;
using namespace fusion::cpu;

namespace {
class BlasGemm : public Gemm {
public:
  using Dgemm = void(int order, int transposeA, int transposeB, int m, int n,
                     int k, double alpha, const double *a, int aStride,
                     const double *b, int bStride, double beta, double *c,
                     int cStride);

  explicit BlasGemm(Dgemm *dgemm) : dgemm(dgemm) {}

  Status run(const GemmShape &s, const void *a, const void *b, void *result,
             void *) const override {
    // The values of CBLAS's enumerations.
    constexpr int rowMajor = 101, plain = 111, transposed = 112;
    Blas::SerialScope serial(*Blas::getWithCblas());
    for (int64_t i = 0; i < s.batch; ++i)
      dgemm(rowMajor, s.a.isKMajor ? plain : transposed,
            s.b.isKMajor ? transposed : plain, s.m, s.n, s.k, 1,
            static_cast<const double *>(a) + i * s.a.batchStride, s.a.stride,
            static_cast<const double *>(b) + i * s.b.batchStride, s.b.stride,
            s.accumulates, static_cast<double *>(result) + i * s.batchStride,
            s.stride);
    return {};
  }

private:
  Dgemm *dgemm;
};
} // namespace

Result<std::shared_ptr<const Gemm>>
cpu::createBlasGemm(const GemmShape &shape) {
  if (int64_t stride = std::max(shape.a.stride, shape.b.stride);
      stride > INT32_MAX)
    return makeError("an operand's rows are {} elements apart, but BLAS takes "
                     "at most {}",
                     stride, INT32_MAX);
  const Result<Blas> &blas = Blas::getWithCblas();
  FUSION_TRY(blas);
  BlasGemm::Dgemm *dgemm = nullptr;
  FUSION_TRY(blas->bind("cblas_dgemm", dgemm));
  return std::make_shared<BlasGemm>(dgemm);
}
