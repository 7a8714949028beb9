// Turns a Plan's library problems into calls that are ready to run.

#ifndef FUSION_LIB_RUNTIME_CPU_LIBRARIES_H
#define FUSION_LIB_RUNTIME_CPU_LIBRARIES_H

#include "Threads.h"

#include "fusion/Runtime/Plan.h"
#include "fusion/Support/SharedLibrary.h"

#include <map>

namespace fusion::cpu {

/// All that can be settled about a problem before its data is known. Many
/// threads may run it at once.
class PreparedCall {
public:
  virtual ~PreparedCall() = default;
  /// `buffers` are the step's reads, then its writes. `problem` is the one that
  /// was prepared, but for any sizes that depend on the call.
  virtual Status run(const Problem &problem, std::span<void *const> buffers,
                     void *scratch, const Threads &threads) const = 0;
};

using Preparation = Result<std::shared_ptr<const PreparedCall>>;

/// Loads each library when a problem first needs it.
class Libraries {
public:
  /// Equal problems share one preparation.
  Preparation prepare(const LibraryCall &call);

private:
  /// There is one overload for each kind of `Problem`.
  Preparation prepareNew(const Matmul &matmul, bool isSized);
  Preparation prepareNew(const LapackProblem &problem, bool isSized);

  std::map<std::pair<Problem, bool>, Preparation> prepared;
};

/// At least `bytes`, aligned to 64, that are this thread's until it asks again.
/// The memory is allocated only when a thread needs more than ever before.
Result<std::byte *> getThreadScratch(uint64_t bytes);

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_LIBRARIES_H
