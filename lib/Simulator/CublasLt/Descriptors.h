// What cuBLASLt's opaque handles stand for. Defaults are the manual's.

#ifndef FUSION_SIMULATOR_CUBLASLT_DESCRIPTORS_H
#define FUSION_SIMULATOR_CUBLASLT_DESCRIPTORS_H

#include "Error.h"

#include <cublasLt.h>

#include <array>
#include <functional>
#include <mutex>
#include <unordered_set>

namespace fusion::sim::lt {

/// Enums are held as integers, because the library accepts any value and
/// objects only when it is used.
struct Layout {
  uint32_t type;
  uint64_t rows, columns;
  int64_t ld;
  int32_t batchCount = 1;
  int64_t batchStride = 0;

  bool operator==(const Layout &) const = default;
};

struct Operation {
  int32_t computeType, scaleType;
  int32_t transA = CUBLAS_OP_N, transB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  /// -1 stands for the type that goes with D's.
  int32_t biasType = -1;
  CUdeviceptr bias = 0, aScale = 0, bScale = 0;
  int8_t fastAccumulation = 0;
};

struct Preference {
  uint64_t workspaceBytes = 0;
  uint32_t reductionSchemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Of A, B, C and D.
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};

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
  static MaybeError use(void *handle, Body body) {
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

/// cuBLAS's name for a result of `enter` or `enterContext`.
cublasStatus_t getStatus(CUresult code);

} // namespace fusion::sim::lt

#endif // FUSION_SIMULATOR_CUBLASLT_DESCRIPTORS_H
