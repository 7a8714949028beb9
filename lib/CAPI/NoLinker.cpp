// What the runtime-only library has in place of LLVM's linker.

#include "Handles.h"

using namespace fusion;

Result<std::vector<Plan>> capi::linkForCpu(const Package &package) {
  FUSION_TRY(package.getCpuPlans());
  return Error{"libFusionRuntime.so cannot load code for a CPU; link "
               "libFusion.so (Fusion::C in CMake) instead, which has the same "
               "functions"};
}
