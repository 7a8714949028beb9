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
  fusion::ExecutablePtr executable;
};

namespace fusion::capi {

/// The Plan that suits this CPU, with its kernels linked into the process. That
/// takes LLVM, so the runtime-only library has a definition that refuses.
Result<Plan> linkForCpu(const Package &package);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_HANDLES_H
