// Copies between strided and dense memory on a CUDA device.

#ifndef FUSION_RUNTIME_CUDA_STRIDEDCOPIER_H
#define FUSION_RUNTIME_CUDA_STRIDEDCOPIER_H

#include "fusion/Runtime/CUDA/Device.h"
#include "fusion/Runtime/StridedView.h"

namespace fusion::cuda {

/// Many threads may use one at once.
class StridedCopier {
public:
  static Result<StridedCopier> load(const Device &device);

  /// One launch, which neither allocates nor synchronizes.
  Status enqueue(const StridedView &view, CopyDirection direction,
                 CUdeviceptr dense, CUstream stream) const;

private:
  explicit StridedCopier(Device device) : device(std::move(device)) {}

  Device device;
  CUfunction kernel = nullptr;
  std::shared_ptr<const void> module;
};

} // namespace fusion::cuda

#endif // FUSION_RUNTIME_CUDA_STRIDEDCOPIER_H
