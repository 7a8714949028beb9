// A function of one of CUDA's libraries, whose failures are errors in words.

#ifndef FUSION_LIB_RUNTIME_CUDA_ENTRYPOINT_H
#define FUSION_LIB_RUNTIME_CUDA_ENTRYPOINT_H

#include "fusion/Support/SharedLibrary.h"

namespace fusion::cuda {

template <typename Library, typename Function>
class EntryPoint;

/// A symbol that the library lacks is an error only when it is called: the
/// simulator and the real libraries each have some that the other does not.
template <typename Library, typename Code, typename... Args>
class EntryPoint<Library, Code(Args...)> {
public:
  EntryPoint(const Library &library, const char *name)
      : library(library), name(name),
        binding(library.getFile().bind(name, function)) {}

  Status operator()(Args... args) const { return check(tryCall(args...)); }

  /// For callers that handle some codes, and pass the rest to `check`.
  Code tryCall(Args... args) const {
    return function ? function(args...) : Library::missingSymbol;
  }
  Status check(Code code) const {
    if (code == Code{})
      return {};
    return binding ? library.describeFailure(name, code) : binding;
  }

private:
  const Library &library;
  const char *name;
  Code (*function)(Args...) = nullptr;
  Status binding;
};

} // namespace fusion::cuda

// CUDA's headers rename functions by macro to their current version, such as
// cuMemAlloc_v2. Both the type and the symbol are taken after that renaming, so
// they can't disagree. The enclosing class calls itself `Library`.
#define FUSION_STRINGIFY(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name.
#define FUSION_ENTRY_POINT(name)                                               \
  EntryPoint<Library, decltype(::name)> name { *this, FUSION_STRINGIFY(name) }
// NOLINTEND(bugprone-macro-parentheses)

#endif // FUSION_LIB_RUNTIME_CUDA_ENTRYPOINT_H
