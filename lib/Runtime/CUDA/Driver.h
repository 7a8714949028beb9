// The CUDA driver's entry points, from NVIDIA's library or from the simulator.

#ifndef FUSION_LIB_RUNTIME_CUDA_DRIVER_H
#define FUSION_LIB_RUNTIME_CUDA_DRIVER_H

#include "EntryPoint.h"

#include "fusion/Simulator/Simulator.h"

#include <cuda.h>

#include <functional>
#include <memory>

namespace fusion::cuda {

class Driver {
  using Library = Driver;
  SharedLibrary library;
  decltype(::fusionSimGetLastError) *getSimulatorError = nullptr;
  int version = 0;

public:
  static constexpr CUresult missingSymbol = CUDA_ERROR_NOT_SUPPORTED;

  /// Loads and initializes the library.
  static Result<std::unique_ptr<Driver>> open(const std::string &path);

  explicit Driver(SharedLibrary library);
  Driver(const Driver &) = delete;
  Driver &operator=(const Driver &) = delete;

  bool isSimulator() const { return getSimulatorError != nullptr; }
  /// The newest CUDA that it runs, as in 12080 for 12.8.
  int getVersion() const { return version; }
  const SharedLibrary &getFile() const { return library; }
  Error describeFailure(std::string_view call, CUresult code) const;

  FUSION_ENTRY_POINT(cuInit);
  FUSION_ENTRY_POINT(cuDriverGetVersion);
  FUSION_ENTRY_POINT(cuGetErrorName);
  FUSION_ENTRY_POINT(cuGetErrorString);
  FUSION_ENTRY_POINT(cuDeviceGet);
  FUSION_ENTRY_POINT(cuDeviceGetAttribute);
  FUSION_ENTRY_POINT(cuDeviceGetName);
  FUSION_ENTRY_POINT(cuDevicePrimaryCtxRetain);
  FUSION_ENTRY_POINT(cuDevicePrimaryCtxRelease);
  FUSION_ENTRY_POINT(cuCtxPushCurrent);
  FUSION_ENTRY_POINT(cuCtxPopCurrent);
  FUSION_ENTRY_POINT(cuCtxGetDevice);
  FUSION_ENTRY_POINT(cuMemAlloc);
  FUSION_ENTRY_POINT(cuMemFree);
  FUSION_ENTRY_POINT(cuMemcpyHtoD);
  FUSION_ENTRY_POINT(cuMemcpyDtoH);
  FUSION_ENTRY_POINT(cuMemcpyDtoDAsync);
  FUSION_ENTRY_POINT(cuMemcpyDtoHAsync);
  FUSION_ENTRY_POINT(cuMemcpyHtoDAsync);
  FUSION_ENTRY_POINT(cuModuleLoadData);
  FUSION_ENTRY_POINT(cuModuleUnload);
  FUSION_ENTRY_POINT(cuModuleGetFunction);
  FUSION_ENTRY_POINT(cuFuncSetAttribute);
  FUSION_ENTRY_POINT(cuLaunchKernel);
  FUSION_ENTRY_POINT(cuStreamCreate);
  FUSION_ENTRY_POINT(cuStreamDestroy);
  FUSION_ENTRY_POINT(cuStreamSynchronize);
  FUSION_ENTRY_POINT(cuStreamBeginCapture);
  FUSION_ENTRY_POINT(cuStreamEndCapture);
  FUSION_ENTRY_POINT(cuGraphInstantiate);
  FUSION_ENTRY_POINT(cuGraphLaunch);
  FUSION_ENTRY_POINT(cuGraphDestroy);
  FUSION_ENTRY_POINT(cuGraphExecDestroy);
  FUSION_ENTRY_POINT(cuEventCreate);
  FUSION_ENTRY_POINT(cuEventDestroy);
  FUSION_ENTRY_POINT(cuEventRecord);
  /// Drivers before 570 lack the version that the header names.
  EntryPoint<Library, decltype(::cuEventElapsedTime)> cuEventElapsedTime{
      *this, "cuEventElapsedTime"};
  FUSION_ENTRY_POINT(fusionSimCreateDevice);
  FUSION_ENTRY_POINT(fusionSimDestroyDevice);
  FUSION_ENTRY_POINT(fusionSimGetCounters);
  FUSION_ENTRY_POINT(fusionSimGetSectors);
  FUSION_ENTRY_POINT(fusionSimMarkUnwritten);
};

/// A device's primary context or a caller's own, which we share with the rest
/// of the process.
struct Context {
  Context() = default;
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;
  ~Context();

  /// Calls `action` with this context current, then restores the caller's.
  template <typename Action>
  Status enter(Action action) const {
    FUSION_TRY(driver->cuCtxPushCurrent(handle));
    Status outcome = action(*driver);
    CUcontext popped = nullptr;
    Status restored = driver->cuCtxPopCurrent(&popped);
    return outcome ? restored : outcome;
  }

  std::unique_ptr<Driver> driver;
  CUdevice device = 0;
  CUcontext handle = nullptr;
  bool isRetained = false;
  /// Whether `device` is a simulated one that was made for this context.
  bool ownsDevice = false;
  /// Kept here because the simulator holds its address.
  std::function<void(uint64_t, uint64_t)> onProgress;
};

/// Owns a handle of the driver's, and gives it back with `Driver::*Release`.
template <typename Handle, auto Release>
class Owned {
public:
  Owned(std::shared_ptr<const Context> context, Handle handle)
      : context(std::move(context)), handle(handle) {}
  Owned(Owned &&) noexcept = default;
  Owned &operator=(Owned &&) = delete;
  ~Owned() {
    // Releasing fails only in a context that an earlier, reported error broke.
    if (context)
      (void)context->enter(
          [&](const Driver &driver) { return (driver.*Release)(handle); });
  }

  Handle get() const { return handle; }

private:
  std::shared_ptr<const Context> context;
  Handle handle;
};

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_DRIVER_H
