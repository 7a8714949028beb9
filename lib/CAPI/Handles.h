// What the C API's handles point to.

#ifndef FUSION_LIB_CAPI_HANDLES_H
#define FUSION_LIB_CAPI_HANDLES_H

#include "fusion-c/Runtime.h"
#include "fusion/Runtime/Executable.h"
#include "fusion/Runtime/Package.h"

#include <mutex>

struct FusionDevice {
  fusion::DevicePtr device;
  std::mutex mutex;
  std::map<void *, fusion::DeviceMemory> allocations;
};

struct FusionProgram {
  fusion::Package package;

  /// Any of the Plans, for what they have in common.
  const fusion::Plan &getSignature() const { return package.plans.front(); }
};

struct FusionExecutable {
  /// One for each variant, and their Plans.
  std::vector<fusion::ExecutablePtr> variants;
  std::vector<const fusion::Plan *> plans;

  size_t select(std::span<const DLTensor> arguments) const {
    return fusion::CallSizes::selectVariant(plans, arguments);
  }
};

namespace fusion::capi {

/// The Plans that suit this CPU, with their kernels linked into the process.
/// That takes LLVM, so the runtime-only library has a definition that refuses.
Result<std::vector<Plan>> linkForCpu(const Package &package);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_HANDLES_H
