// The part of oneDNN's C API that dots need, in its versions 2 and 3. It is
// spelled here, so that one build serves both and needs neither.

#ifndef FUSION_LIB_RUNTIME_CPU_ONEDNN_H
#define FUSION_LIB_RUNTIME_CPU_ONEDNN_H

#include "fusion/Support/SharedLibrary.h"

#include <array>
#include <cstdint>
#include <memory>

namespace fusion::cpu {

/// The library and its engine, which last as long as the process.
class OneDnn {
public:
  /// One of the library's objects.
  using Object = std::shared_ptr<void>;

  /// A size or a stride that only each run gives.
  static constexpr int64_t anySize = INT64_MIN;

  /// A batch of matrices of f32 or bf16.
  struct Layout {
    bool isBf16;
    /// Along the batch, the rows and the columns. The rest is unused.
    std::array<int64_t, 12> sizes, strides;
  };

  /// `c = a b`, or `c += a b`. Any thread may run it, with its own scratch.
  struct Matmul {
    Object primitive;
    /// Of `a`, `b`, `c` and the scratch memory.
    std::array<Object, 4> layouts;
    uint64_t scratchBytes;
  };

  static const Result<OneDnn> &get();

  /// Without these instructions, oneDNN is slower in bf16 or refuses it.
  bool hasBf16() const;

  /// `matmul`, with layouts for its first three tensors.
  Result<Matmul> withLayouts(Matmul matmul,
                             const std::array<Layout, 3> &layouts) const;
  /// These three take as many threads as OpenMP would give the caller.
  Result<Matmul> createMatmul(const std::array<Layout, 3> &layouts,
                              bool accumulates) const;
  Status run(const Matmul &matmul, const std::array<void *, 4> &memory) const;
  /// As BLAS's, but row-major.
  Status sgemm(char transposeA, char transposeB, int64_t m, int64_t n,
               int64_t k, const float *a, int64_t aStride, const float *b,
               int64_t bStride, float beta, float *c, int64_t cStride) const;

private:
  struct Functions;
  static Result<OneDnn> load();

  Status check(int status) const;
  Result<Object> describe(const Layout &layout) const;
  Result<Object> createAttributes(bool accumulates) const;
  Result<Object> chooseMatmul(const Matmul &matmul, void *attributes) const;

  std::shared_ptr<const Functions> functions;
  int major = 0;
  void *engine = nullptr;
};

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_ONEDNN_H
