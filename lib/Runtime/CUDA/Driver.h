// The CUDA driver's entry points, from NVIDIA's library or from the simulator.

#ifndef FUSION_LIB_RUNTIME_CUDA_DRIVER_H
#define FUSION_LIB_RUNTIME_CUDA_DRIVER_H

#include "fusion/Simulator/Simulator.h"
#include "fusion/Support/Result.h"
#include "fusion/Support/SharedLibrary.h"

#include <cuda.h>

#include <functional>
#include <memory>

namespace fusion::cuda {

// cuda.h renames functions by macro to their current version, such as
// cuMemAlloc_v2. Both the type and the symbol are taken after that renaming, so
// they can't disagree.
#define FUSION_STRINGIFY(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name.
#define FUSION_ENTRY_POINT(name)                                               \
  EntryPoint<decltype(::name)> name { *this, FUSION_STRINGIFY(name) }
// NOLINTEND(bugprone-macro-parentheses)

class Driver {
  template <typename Function>
  class EntryPoint;

  /// A symbol that the library lacks is an error only when it is called: the
  /// simulator and the real driver each have some that the other does not.
  template <typename... Args>
  class EntryPoint<CUresult(Args...)> {
  public:
    EntryPoint(const Driver &driver, const char *name)
        : driver(driver), name(name),
          binding(driver.library.bind(name, function)) {}

    Status operator()(Args... args) const { return check(tryCall(args...)); }

    /// For callers that handle some codes, and pass the rest to `check`.
    CUresult tryCall(Args... args) const {
      return function ? function(args...) : CUDA_ERROR_NOT_SUPPORTED;
    }
    Status check(CUresult code) const {
      if (code == CUDA_SUCCESS)
        return {};
      return binding ? driver.describeFailure(name, code) : binding;
    }

  private:
    const Driver &driver;
    const char *name;
    CUresult (*function)(Args...) = nullptr;
    Status binding;
  };

  Error describeFailure(std::string_view call, CUresult code) const;

  SharedLibrary library;
  decltype(::fusionSimGetLastError) *getSimulatorError = nullptr;

public:
  /// Loads and initializes the library.
  static Result<std::unique_ptr<Driver>> open(const std::string &path);

  explicit Driver(SharedLibrary library);
  Driver(const Driver &) = delete;
  Driver &operator=(const Driver &) = delete;

  bool isSimulator() const { return getSimulatorError != nullptr; }

  FUSION_ENTRY_POINT(cuInit);
  FUSION_ENTRY_POINT(cuGetErrorName);
  FUSION_ENTRY_POINT(cuGetErrorString);
  FUSION_ENTRY_POINT(cuDeviceGet);
  FUSION_ENTRY_POINT(cuDeviceGetAttribute);
  FUSION_ENTRY_POINT(cuDeviceGetName);
  FUSION_ENTRY_POINT(cuDevicePrimaryCtxRetain);
  FUSION_ENTRY_POINT(cuDevicePrimaryCtxRelease);
  FUSION_ENTRY_POINT(cuCtxPushCurrent);
  FUSION_ENTRY_POINT(cuCtxPopCurrent);
  FUSION_ENTRY_POINT(cuMemAlloc);
  FUSION_ENTRY_POINT(cuMemFree);
  FUSION_ENTRY_POINT(cuMemcpyHtoD);
  FUSION_ENTRY_POINT(cuMemcpyDtoH);
  FUSION_ENTRY_POINT(cuModuleLoadData);
  FUSION_ENTRY_POINT(cuModuleUnload);
  FUSION_ENTRY_POINT(cuModuleGetFunction);
  FUSION_ENTRY_POINT(cuLaunchKernel);
  FUSION_ENTRY_POINT(cuStreamSynchronize);
  FUSION_ENTRY_POINT(cuEventCreate);
  FUSION_ENTRY_POINT(cuEventDestroy);
  FUSION_ENTRY_POINT(cuEventRecord);
  FUSION_ENTRY_POINT(cuEventElapsedTime);
  FUSION_ENTRY_POINT(fusionSimCreateDevice);
  FUSION_ENTRY_POINT(fusionSimGetCounters);
  FUSION_ENTRY_POINT(fusionSimMarkUnwritten);
};

#undef FUSION_ENTRY_POINT
#undef FUSION_STRINGIFY

/// A device's primary context, which we share with the rest of the process.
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
