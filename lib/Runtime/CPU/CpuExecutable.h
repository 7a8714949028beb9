#ifndef FUSION_LIB_RUNTIME_CPU_CPUEXECUTABLE_H
#define FUSION_LIB_RUNTIME_CPU_CPUEXECUTABLE_H

#include "Threads.h"

#include "fusion/Runtime/Executable.h"

namespace fusion::cpu {

/// Prepares the library calls of `plan`, whose kernels must be linked.
Result<ExecutablePtr> loadExecutable(DevicePtr device, Plan plan,
                                     const Threads &threads);

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_CPUEXECUTABLE_H
