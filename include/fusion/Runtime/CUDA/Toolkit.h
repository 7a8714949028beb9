// Finds the libraries of the CUDA toolkit, in a release that the driver runs.
// Versions are CUDA's own numbers, as in 12080 for 12.8.

#ifndef FUSION_RUNTIME_CUDA_TOOLKIT_H
#define FUSION_RUNTIME_CUDA_TOOLKIT_H

#include "fusion/Support/SharedLibrary.h"

namespace fusion::cuda {

/// A driver also runs the libraries and cubins of later minor versions.
constexpr int getFirstMinor(int version) { return version / 1000 * 1000; }

constexpr int firstToolkitVersion = 12080;
constexpr int firstDriverVersion = getFirstMinor(firstToolkitVersion);

/// That of the system's driver, or 0 if there is none.
int findDriverVersion();

/// That of the compiler that wrote `ptx`, or 0 if it doesn't say.
int findCompilerVersion(std::string_view ptx);

/// Says which driver `what` needs, if `driverVersion` is below `needed`.
Status checkDriver(int driverVersion, int needed, std::string_view what);

enum class ToolkitLibrary { Nvrtc, CublasLt, Cublas, Cusolver };

/// Looks as `listCandidates` does, and then in NVIDIA's pip packages beside the
/// wheel, in the toolkit that Fusion was built with, under `$CUDA_HOME` and
/// under /usr/local/cuda. A `driverVersion` of 0 allows every release.
Result<SharedLibrary> openToolkitLibrary(ToolkitLibrary library,
                                         int driverVersion = 0);

} // namespace fusion::cuda

#endif // FUSION_RUNTIME_CUDA_TOOLKIT_H
