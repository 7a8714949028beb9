// Copies between strided and dense memory on a CUDA device.

#ifndef FUSION_LIB_RUNTIME_CUDA_STRIDEDCOPIER_H
#define FUSION_LIB_RUNTIME_CUDA_STRIDEDCOPIER_H

#include "Driver.h"

#include "fusion/Runtime/StridedView.h"

namespace fusion::cuda {

/// Many threads may use one at once.
class StridedCopier {
public:
  static Result<StridedCopier> load(std::shared_ptr<const Context> context,
                                    int smCount);

  /// One launch, which neither allocates nor synchronizes.
  Status enqueue(const StridedView &view, CopyDirection direction,
                 CUdeviceptr dense, CUstream stream) const;

private:
  StridedCopier() = default;

  std::shared_ptr<const Context> context;
  int smCount = 0;
  CUfunction kernel = nullptr;
  std::shared_ptr<const void> module;
};

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_STRIDEDCOPIER_H
