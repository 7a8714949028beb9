// Entry points for errors, devices and contexts, and the process-wide state.

#include "Driver/Entry.h"

#include "fusion/Support/PerThread.h"

#include <atomic>
#include <memory>

using namespace fusion::sim;

namespace {

struct Registry {
  /// The entry for `device`, or the end. The mutex must be held.
  auto find(const void *device) {
    return std::ranges::find(devices, device, &std::shared_ptr<Device>::get);
  }

  std::mutex mutex;
  /// By ordinal. A destroyed device leaves a null, for the next to take.
  std::vector<std::shared_ptr<Device>> devices;
  std::atomic<bool> isInitialized = false;
};

Registry &getRegistry() {
  // Never destroyed: a client may release its context from a static destructor.
  static Registry &registry = *new Registry;
  return registry;
}

struct Thread {
  /// The current one is last.
  std::vector<std::shared_ptr<Device>> contexts;
  std::string lastError;
};

Thread &getThread() { return fusion::getPerThread<Thread>(); }

MaybeError checkInitialized() {
  if (getRegistry().isInitialized)
    return std::nullopt;
  return makeError(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

MaybeError checkCurrent() {
  if (MaybeError error = checkInitialized())
    return error;
  if (getThread().contexts.empty())
    return makeError(CUDA_ERROR_INVALID_CONTEXT,
                     "this thread has no current context");
  return std::nullopt;
}

struct ErrorText {
  CUresult code;
  const char *name, *description;
};

#define FUSION_ERROR_TEXT(code, description) {code, #code, description}
constexpr ErrorText errorTexts[] = {
    FUSION_ERROR_TEXT(CUDA_SUCCESS, "no error"),
    FUSION_ERROR_TEXT(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    FUSION_ERROR_TEXT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    FUSION_ERROR_TEXT(CUDA_ERROR_NOT_INITIALIZED, "driver not initialized"),
    FUSION_ERROR_TEXT(CUDA_ERROR_INVALID_DEVICE, "no such device"),
    FUSION_ERROR_TEXT(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    FUSION_ERROR_TEXT(CUDA_ERROR_NO_BINARY_FOR_GPU, "no usable kernel image"),
    FUSION_ERROR_TEXT(CUDA_ERROR_INVALID_PTX, "invalid PTX"),
    FUSION_ERROR_TEXT(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX too new"),
    FUSION_ERROR_TEXT(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    FUSION_ERROR_TEXT(CUDA_ERROR_NOT_FOUND, "name not found"),
    FUSION_ERROR_TEXT(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    FUSION_ERROR_TEXT(CUDA_ERROR_LAUNCH_TIMEOUT, "launch too long"),
    FUSION_ERROR_TEXT(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context destroyed"),
    FUSION_ERROR_TEXT(CUDA_ERROR_ILLEGAL_INSTRUCTION, "illegal instruction"),
    FUSION_ERROR_TEXT(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    FUSION_ERROR_TEXT(CUDA_ERROR_INVALID_ADDRESS_SPACE, "wrong state space"),
    FUSION_ERROR_TEXT(CUDA_ERROR_LAUNCH_FAILED, "kernel failed"),
    FUSION_ERROR_TEXT(CUDA_ERROR_ILLEGAL_STATE, "wrong state"),
    FUSION_ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "not during a capture"),
    FUSION_ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                      "capture invalidated"),
    FUSION_ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "depends on a capture"),
    FUSION_ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                      "another thread's capture"),
    FUSION_ERROR_TEXT(CUDA_ERROR_NOT_SUPPORTED, "not supported")};
#undef FUSION_ERROR_TEXT

CUresult getErrorText(CUresult code, const char *ErrorText::*field,
                      const char **text) {
  if (!text)
    return CUDA_ERROR_INVALID_VALUE;
  const ErrorText *found =
      std::ranges::find(errorTexts, code, &ErrorText::code);
  *text = found == std::end(errorTexts) ? nullptr : found->*field;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

namespace fusion::sim {

CUresult enter(const std::function<MaybeError()> &body) noexcept {
  try {
    MaybeError error = body();
    if (!error)
      return CUDA_SUCCESS;
    getThread().lastError = std::move(error->message);
    return error->code;
  } catch (const std::bad_alloc &) {
    getThread().lastError = "out of memory";
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

CUresult enterDevice(CUdevice ordinal,
                     const std::function<MaybeError(Device &)> &body) noexcept {
  return enter([&]() -> MaybeError {
    if (MaybeError error = checkInitialized())
      return error;
    Registry &registry = getRegistry();
    std::unique_lock lock(registry.mutex);
    if (ordinal < 0 ||
        std::cmp_greater_equal(ordinal, registry.devices.size()) ||
        !registry.devices[ordinal])
      return makeError(CUDA_ERROR_INVALID_DEVICE, "there is no device {}",
                       ordinal);
    std::shared_ptr<Device> device = registry.devices[ordinal];
    lock.unlock();
    return body(*device);
  });
}

CUresult enterContext(
    const std::function<MaybeError(Device &, Context &)> &body) noexcept {
  return enter([&]() -> MaybeError {
    if (MaybeError error = checkCurrent())
      return error;
    Device &device = *getThread().contexts.back();
    std::lock_guard lock(device.mutex);
    if (!device.context)
      return makeError(CUDA_ERROR_CONTEXT_IS_DESTROYED,
                       "the current context has been released");
    return device.context->fault ? device.context->fault
                                 : body(device, *device.context);
  });
}

Error makeNullError(std::string_view parameter) {
  return makeError(CUDA_ERROR_INVALID_VALUE, "{} is null", parameter);
}

Error makeHandleError(std::string_view what) {
  return makeError(CUDA_ERROR_INVALID_HANDLE,
                   "the {} is not in the current context", what);
}

} // namespace fusion::sim

const char *fusionSimGetLastError() { return getThread().lastError.c_str(); }

CUresult cuGetErrorName(CUresult code, const char **text) {
  return getErrorText(code, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult code, const char **text) {
  return getErrorText(code, &ErrorText::description, text);
}

CUresult cuInit(unsigned flags) {
  return enter([&]() -> MaybeError {
    if (flags)
      return makeError(CUDA_ERROR_INVALID_VALUE, "cuInit's flags must be 0");
    getRegistry().isInitialized = true;
    return std::nullopt;
  });
}

CUresult cuDriverGetVersion(int *version) {
  return enter([&] { return setOutput(version, 13000); });
}

CUresult fusionSimCreateDevice(const FusionSimOptions *options,
                               CUdevice *device) {
  return enter([&]() -> MaybeError {
    if (!options || !device)
      return makeNullError(options ? "the device pointer"
                                   : "the options pointer");
    const Architecture *architecture = findArchitecture(options->architecture);
    if (!architecture)
      return makeError(
          CUDA_ERROR_INVALID_VALUE,
          "cannot simulate sm_{}: choose 80, 86, 89, 90, 100, 103, 120 or 121",
          options->architecture);
    if (options->smCount < 0)
      return makeError(CUDA_ERROR_INVALID_VALUE, "the SM count {} is negative",
                       options->smCount);
    if (options->blockOrder < FusionSimBlockOrderForward ||
        options->blockOrder > FusionSimBlockOrderShuffled)
      return makeError(CUDA_ERROR_INVALID_VALUE, "there is no block order {}",
                       options->blockOrder);
    if (options->epilogues < FusionSimEpiloguesRun ||
        options->epilogues > FusionSimEpiloguesInvalid)
      return makeError(CUDA_ERROR_INVALID_VALUE, "there is no epilogue mode {}",
                       options->epilogues);
    if (options->jacobi < FusionSimJacobiConverge ||
        options->jacobi > FusionSimJacobiFail)
      return makeError(CUDA_ERROR_INVALID_VALUE, "there is no Jacobi mode {}",
                       options->jacobi);
    Registry &registry = getRegistry();
    std::lock_guard lock(registry.mutex);
    auto entry = registry.find(nullptr);
    if (entry == registry.devices.end())
      entry = registry.devices.emplace(entry);
    *entry = std::make_shared<Device>(*architecture, *options);
    return setOutput(device, entry - registry.devices.begin());
  });
}

CUresult fusionSimDestroyDevice(CUdevice ordinal) {
  return enterDevice(ordinal, [&](Device &device) -> MaybeError {
    Registry &registry = getRegistry();
    std::scoped_lock lock(registry.mutex, device.mutex);
    if (device.retainCount != 0)
      return makeError(CUDA_ERROR_ILLEGAL_STATE,
                       "the context of device {} is still retained", ordinal);
    if (auto entry = registry.find(&device); entry != registry.devices.end())
      entry->reset();
    return std::nullopt;
  });
}

CUresult cuDeviceGetCount(int *count) {
  return enter([&] {
    if (MaybeError error = checkInitialized())
      return error;
    std::lock_guard lock(getRegistry().mutex);
    return setOutput(count, getRegistry().devices.size());
  });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return enterDevice(ordinal,
                     [&](Device &) { return setOutput(device, ordinal); });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice ordinal) {
  return enterDevice(ordinal, [&](Device &device) -> MaybeError {
    if (!name || length <= 0)
      return makeError(CUDA_ERROR_INVALID_VALUE,
                       "there is no room for the name");
    *fmt::format_to_n(name, length - 1, "Fusion simulator (sm_{})",
                      device.architecture.number)
         .out = '\0';
    return std::nullopt;
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice ordinal) {
  return enterDevice(ordinal, [&](Device &device) -> MaybeError {
    if (std::optional<int> known = device.getAttribute(attribute))
      return setOutput(value, *known);
    return makeError(CUDA_ERROR_INVALID_VALUE,
                     "device attribute {} is not simulated",
                     static_cast<int>(attribute));
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal) {
  return enterDevice(ordinal, [&](Device &device) {
    MaybeError error = setOutput(context, reinterpret_cast<CUcontext>(&device));
    std::lock_guard lock(device.mutex);
    if (!error && device.retainCount++ == 0)
      device.context.emplace(device.getMemoryBytes());
    return error;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return enterDevice(ordinal, [&](Device &device) -> MaybeError {
    std::lock_guard lock(device.mutex);
    if (device.retainCount == 0)
      return makeError(CUDA_ERROR_INVALID_CONTEXT,
                       "the context has not been retained");
    if (--device.retainCount == 0)
      device.context.reset();
    return std::nullopt;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return enter([&]() -> MaybeError {
    if (MaybeError error = checkInitialized())
      return error;
    Registry &registry = getRegistry();
    std::lock_guard lock(registry.mutex);
    auto device = registry.find(context);
    if (!context || device == registry.devices.end())
      return makeError(CUDA_ERROR_INVALID_CONTEXT, "there is no such context");
    getThread().contexts.push_back(*device);
    return std::nullopt;
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return enter([&]() -> MaybeError {
    if (MaybeError error = checkCurrent())
      return error;
    if (context)
      *context = reinterpret_cast<CUcontext>(getThread().contexts.back().get());
    getThread().contexts.pop_back();
    return std::nullopt;
  });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return enter([&]() -> MaybeError {
    if (MaybeError error = checkCurrent())
      return error;
    Registry &registry = getRegistry();
    std::lock_guard lock(registry.mutex);
    auto entry = registry.find(getThread().contexts.back().get());
    if (entry == registry.devices.end())
      return makeError(CUDA_ERROR_CONTEXT_IS_DESTROYED,
                       "the current context's device has been destroyed");
    return setOutput(device, entry - registry.devices.begin());
  });
}
