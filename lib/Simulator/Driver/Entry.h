// What every exported function does around its own work. A stand-in for one of
// CUDA's libraries enters the same way.

#ifndef FUSION_SIMULATOR_DRIVER_ENTRY_H
#define FUSION_SIMULATOR_DRIVER_ENTRY_H

#include "Driver/Device.h"

#include <functional>

namespace fusion::sim {

/// Runs `body`, and turns its error into a code and this thread's last error.
CUresult enter(const std::function<MaybeError()> &body) noexcept;
/// As enter, once cuInit has been called, on the device with that ordinal.
CUresult enterDevice(CUdevice ordinal,
                     const std::function<MaybeError(Device &)> &body) noexcept;
/// As enter, with the current context locked and free of faults.
CUresult enterContext(
    const std::function<MaybeError(Device &, Context &)> &body) noexcept;

Error makeNullError(std::string_view parameter);

/// Stores an entry point's result, unless its pointer is null.
template <typename T, typename U>
MaybeError setOutput(T *output, U value) {
  if (!output)
    return makeNullError("the pointer for the result");
  *output = value;
  return std::nullopt;
}

Error makeHandleError(std::string_view what);

bool isCapturing(Context &context, CUstream stream);
/// For a call that no graph can hold. During a capture it is refused, and
/// invalidates the capture.
MaybeError checkStream(Context &context, CUstream stream);
/// Likewise for allocating and freeing, which concern no one stream.
MaybeError checkNoCapture(Context &context);
/// Runs `work`, or adds it to the graph that `stream` is capturing. As on
/// hardware, it is the next call that reports a fault.
MaybeError submit(Context &context, CUstream stream, Work work);

/// The element of `objects` that a handle points to, or the end.
template <typename List>
auto findHandle(List &objects, const void *handle) {
  return std::ranges::find_if(
      objects, [&](const auto &object) { return &object == handle; });
}

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_DRIVER_ENTRY_H
