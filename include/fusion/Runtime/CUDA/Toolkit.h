// Finds the libraries of the CUDA toolkit.

#ifndef FUSION_RUNTIME_CUDA_TOOLKIT_H
#define FUSION_RUNTIME_CUDA_TOOLKIT_H

#include "fusion/Support/SharedLibrary.h"

namespace fusion::cuda {

/// Looks on the system's search path, in the toolkit that Fusion was built
/// with, under `$CUDA_HOME`, and then under /usr/local/cuda.
Result<SharedLibrary> openToolkitLibrary(const std::string &name);

} // namespace fusion::cuda

#endif // FUSION_RUNTIME_CUDA_TOOLKIT_H
