#ifndef FUSION_LIB_RUNTIME_CUDA_CUDAEXECUTABLE_H
#define FUSION_LIB_RUNTIME_CUDA_CUDAEXECUTABLE_H

#include "Driver.h"

#include "fusion/Runtime/Executable.h"

namespace fusion::cuda {

/// Loads the kernels, uploads the constants and prepares the library calls.
Result<ExecutablePtr> loadExecutable(DevicePtr device,
                                     std::shared_ptr<const Context> context,
                                     Plan plan);

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_CUDAEXECUTABLE_H
