// The opaque handles of the libraries' stand-ins.

#ifndef FUSION_SIMULATOR_DRIVER_HANDLES_H
#define FUSION_SIMULATOR_DRIVER_HANDLES_H

#include "Error.h"

#include <mutex>
#include <unordered_set>

namespace fusion::sim {

/// The live objects of one type, so that a stale handle is an error.
template <typename T>
class Handles {
public:
  template <typename Handle>
  static MaybeError create(Handle *handle, T object) {
    if (!handle)
      return makeError(CUDA_ERROR_INVALID_VALUE, "the result pointer is null");
    std::lock_guard lock(get().mutex);
    *handle = static_cast<Handle>(*get().live.insert(new T(object)).first);
    return std::nullopt;
  }

  /// Calls `body` with the object.
  template <typename Body>
  static MaybeError use(void *handle, const Body &body) {
    if (std::lock_guard lock(get().mutex); !get().live.contains(handle))
      return makeError(CUDA_ERROR_INVALID_VALUE,
                       "a handle or descriptor is null, or has been destroyed");
    return body(*static_cast<T *>(handle));
  }

  static MaybeError read(void *handle, T &copy) {
    return use(handle, [&](const T &object) {
      copy = object;
      return MaybeError();
    });
  }

  static MaybeError destroy(void *handle) {
    return use(handle, [&](T &object) {
      std::lock_guard lock(get().mutex);
      get().live.erase(handle);
      delete &object;
      return MaybeError();
    });
  }

private:
  static Handles &get() {
    // Never destroyed: a client may release a handle from a static destructor.
    static Handles &handles = *new Handles;
    return handles;
  }

  std::mutex mutex;
  std::unordered_set<void *> live;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_DRIVER_HANDLES_H
