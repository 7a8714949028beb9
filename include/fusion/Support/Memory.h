// How much host memory there is, so that a request for more can be refused.

#ifndef FUSION_SUPPORT_MEMORY_H
#define FUSION_SUPPORT_MEMORY_H

#include "fusion/Support/Result.h"

#include <cstdint>
#include <string>
#include <string_view>

namespace fusion {

/// Fails if `what` needs more bytes than the machine, or the container that we
/// run in, has left. Linux grants such a request and kills the process later.
Status checkFitsInMemory(uint64_t bytes, std::string_view what);

/// A size for people to read, as in `512 B` or `1.50 MiB`.
std::string formatBytes(uint64_t bytes);

/// As in `1 row` or `8 rows`.
std::string formatCount(uint64_t count, std::string_view noun);

} // namespace fusion

#endif // FUSION_SUPPORT_MEMORY_H
