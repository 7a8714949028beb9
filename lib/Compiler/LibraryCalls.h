// What the Plan needs to know of a library call, beyond its problem.

#ifndef FUSION_LIB_COMPILER_LIBRARYCALLS_H
#define FUSION_LIB_COMPILER_LIBRARYCALLS_H

#include "fusion/Dialect/Ops.h"
#include "fusion/Schedule/Cost.h"
#include "fusion/Target/Target.h"

#include <optional>

namespace fusion {

struct LibraryCallInfo {
  /// The library's function.
  std::string name;
  /// The problem, in words.
  std::string description;
  uint64_t scratchBytes = 0;
  /// Its arithmetic, if that and its bytes tell its time.
  std::optional<Cost> cost;
};

LibraryCallInfo describeCall(LibraryCallOpInterface op, const Target &target);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_LIBRARYCALLS_H
