// What every function of the C API does around its own work.

#ifndef FUSION_LIB_CAPI_ENTRY_H
#define FUSION_LIB_CAPI_ENTRY_H

#include "fusion-c/Runtime.h"
#include "fusion/Support/Result.h"
#include "fusion/Support/Stack.h"

#include <cstring>

namespace fusion::capi {

/// Makes `message` this thread's last error, and returns `code`.
FusionStatus fail(FusionStatus code, std::string_view message) noexcept;

/// Runs `body`, and lets no exception reach the caller. An error that `body`
/// returns has the code that it last gave its parameter.
template <typename Body>
FusionStatus enter(const Body &body,
                   size_t stackBytes = runStackBytes) noexcept {
  try {
    FusionStatus code = FusionStatusInvalidArgument;
    Status status;
    withStack(stackBytes, [&] { status = body(code); });
    return status ? FusionStatusOk : fail(code, status.error().message);
  } catch (const std::bad_alloc &) {
    return fail(FusionStatusOutOfMemory, "out of memory");
  } catch (const std::exception &exception) {
    return fail(FusionStatusInternalError, exception.what());
  }
}

inline Status checkPresent(const void *pointer, std::string_view name) {
  return pointer ? Status() : makeError("{} is null", name);
}

/// Clears `output`, so that a failure leaves no stale value in it.
template <typename T>
Status clearOutput(T *output, std::string_view name) {
  FUSION_TRY(checkPresent(static_cast<const void *>(output), name));
  *output = {};
  return {};
}

/// A copy of a struct from an older or a newer header. What the caller's lacks
/// is zero, and what ours lacks must be. `firstSize` is its size in version 1.
template <typename Struct>
Result<Struct> readStruct(const Struct *given, std::string_view name,
                          size_t firstSize) {
  constexpr size_t maxSize = 4096;
  FUSION_TRY(checkPresent(given, name));
  size_t size = given->structSize;
  if (size < firstSize || size > maxSize)
    return makeError("{}->structSize is {}, but must be the struct's sizeof",
                     name, size);
  std::string_view bytes(reinterpret_cast<const char *>(given), size);
  if (bytes.find_first_not_of('\0', sizeof(Struct)) != bytes.npos)
    return makeError("{} sets a field that needs a newer release of Fusion",
                     name);
  Struct copy{};
  std::memcpy(&copy, given, std::min(size, sizeof(Struct)));
  return copy;
}

} // namespace fusion::capi

/// The size of `Struct` when `field` was its last.
#define FUSION_SIZE_THROUGH(Struct, field)                                     \
  (offsetof(Struct, field) + sizeof(Struct::field))

#endif // FUSION_LIB_CAPI_ENTRY_H
