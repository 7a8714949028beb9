// One call of cuBLAS or cuSOLVER: its rules, and its claims on device memory.

#ifndef FUSION_SIMULATOR_SOLVERS_CALL_H
#define FUSION_SIMULATOR_SOLVERS_CALL_H

#include "Driver/Entry.h"
#include "Driver/Handles.h"

#include "fusion/Support/Lapack.h"

#include <cusolverDn.h>

namespace fusion::sim::solvers {

/// The host's type for one of the libraries' element types.
template <typename T>
using Host =
    std::conditional_t<std::is_same_v<T, cuComplex>, std::complex<float>,
                       std::conditional_t<std::is_same_v<T, cuDoubleComplex>,
                                          std::complex<double>, T>>;

/// The sizes of a column-major matrix, which errors call `name`.
struct Layout {
  const char *name;
  int rows, columns, ld;

  uint64_t getCount() const {
    return rows > 0 && columns > 0 ? uint64_t(ld) * (columns - 1) + rows : 0;
  }
};

/// The first broken rule is kept, and from then on every claim gives null.
class Call {
public:
  explicit Call(GlobalMemory &memory) : memory(memory) {}

  explicit operator bool() const { return !error; }
  void note(MaybeError broken) {
    if (!error)
      error = std::move(broken);
  }
  template <typename... Args>
  void require(bool holds, fmt::format_string<Args...> format, Args &&...args) {
    if (!holds && !error)
      error = makeError(CUDA_ERROR_INVALID_VALUE, format,
                        std::forward<Args>(args)...);
  }
  void check(const Layout &layout);
  void checkBatch(int count);
  /// LAPACK's letter for `mode`.
  char getTriangle(cublasFillMode_t mode);

  enum Access { Read, Write, Update };
  /// The host's view of `count` elements of device memory.
  template <typename T>
  Host<T> *claim(Access access, const T *device, uint64_t count) {
    return reinterpret_cast<Host<T> *>(
        claimBytes(access, std::bit_cast<CUdeviceptr>(device),
                   count * sizeof(T), alignof(T)));
  }
  template <typename T>
  Host<T> *claim(Access access, const T *device, const Layout &layout) {
    check(layout);
    return claim(access, device, layout.getCount());
  }
  /// Memory in which the library may leave anything.
  template <typename T>
  void spoil(const T *device, uint64_t count) {
    if (!error && count)
      note(memory.markUnwritten(std::bit_cast<CUdeviceptr>(device),
                                count * sizeof(T)));
  }
  /// Element `index` of an array of pointers on the device.
  template <typename T>
  T *getPointer(T *const *array, int index) {
    T *const *pointer = claim(Read, array + index, 1);
    return pointer ? *pointer : nullptr;
  }

  /// Nothing unless all rules have held so far.
  template <typename T>
  std::optional<Lapack<Host<T>>> getLapack() {
    Result<Lapack<Host<T>>> lapack = Lapack<Host<T>>::open();
    if (!lapack)
      note(Error{CUDA_ERROR_NOT_SUPPORTED, lapack.error().message});
    else if (!serial)
      serial.emplace(*Blas::getWithLapacke());
    return error ? std::nullopt : std::optional(*lapack);
  }

  /// The broken rule, if any. Nothing that is written may overlap the rest.
  MaybeError finish();

private:
  struct Range {
    CUdeviceptr begin, end;
    bool isWritten;
  };
  std::byte *claimBytes(Access access, CUdeviceptr address, uint64_t size,
                        uint64_t alignment);

  GlobalMemory &memory;
  MaybeError error;
  std::vector<Range> claimed;
  std::optional<Blas::SerialScope> serial;
};

/// What the handles of both libraries hold.
struct Binding {
  const Device *device = nullptr;
  CUstream stream = nullptr;
  /// cuBLAS's, if it has been given one.
  const std::byte *workspace = nullptr;
  size_t workspaceBytes = 0;
};

/// Runs `body`, if the handle belongs to the current context. A graph may keep
/// that of a cuBLAS call.
CUresult enterCall(MaybeError (*read)(void *, Binding &), void *handle,
                   const std::function<void(Call &)> &body);

/// The entry points that every kind of handle has.
template <typename Handle>
struct HandleEntries {
  /// A type of its own, so that one library refuses the other's handles.
  struct Object : Binding {};

  static CUresult create(Handle *handle) {
    return enterContext([&](Device &device, Context &) {
      return Handles<Object>::create(handle, {{&device}});
    });
  }
  static CUresult destroy(Handle handle) {
    return enter([&] { return Handles<Object>::destroy(handle); });
  }
  static CUresult change(Handle handle,
                         const std::function<MaybeError(Binding &)> &body) {
    return enter([&] { return Handles<Object>::use(handle, body); });
  }
  /// As cuBLAS does, this forgets the workspace.
  static CUresult setStream(Handle handle, CUstream stream) {
    return change(handle, [&](Binding &binding) {
      binding = {binding.device, stream};
      return MaybeError();
    });
  }
  static CUresult run(Handle handle, const std::function<void(Call &)> &body) {
    auto read = [](void *object, Binding &copy) {
      return Handles<Object>::use(object, [&](const Binding &binding) {
        copy = binding;
        return MaybeError();
      });
    };
    return enterCall(read, handle, body);
  }
};

/// Calls `X(letter, element, real, orgqr, syev)` for each element type. The
/// last two are how it spells those routines.
#define FUSION_FOR_EACH_ELEMENT_TYPE(X)                                        \
  X(S, float, float, orgqr, syev)                                              \
  X(D, double, double, orgqr, syev)                                            \
  X(C, cuComplex, float, ungqr, heev)                                          \
  X(Z, cuDoubleComplex, double, ungqr, heev)

} // namespace fusion::sim::solvers

#endif // FUSION_SIMULATOR_SOLVERS_CALL_H
