// What the factorizations and solves of one program share.

#ifndef FUSION_LIB_RUNTIME_CUDA_SOLVERSESSION_H
#define FUSION_LIB_RUNTIME_CUDA_SOLVERSESSION_H

#include "Driver.h"
#include "Solvers.h"

#include <mutex>

namespace fusion::cuda {

/// Each part is started while the program loads, if a problem needs it.
class SolverSession {
public:
  explicit SolverSession(std::shared_ptr<const Context> context)
      : context(std::move(context)) {}
  ~SolverSession();

  Status startCublas(const SharedLibrary &file);
  Status startCusolver(const SharedLibrary &file);
  Status loadPointerKernel();

  /// Enqueues the filling of `array` with `count` addresses, `stride` bytes
  /// apart. A copy from the host would have to wait, or to outlive the call.
  Status fillPointers(CUdeviceptr array, CUdeviceptr first, uint64_t stride,
                      uint32_t count, CUstream stream) const;

  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
  /// The defaults: sorted values, to the type's precision, in 100 sweeps.
  syevjInfo_t syevjOptions = nullptr;
  gesvdjInfo_t gesvdjOptions = nullptr;
  /// A handle holds one call's stream at a time.
  std::mutex mutex;

private:
  std::shared_ptr<const Context> context;
  std::optional<Cublas> cublas;
  std::optional<Cusolver> cusolver;
  CUmodule module = nullptr;
  CUfunction pointerKernel = nullptr;
};

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_SOLVERSESSION_H
