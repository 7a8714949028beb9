// OpenMP's threads, which oneDNN and PyTorch use too.

#ifndef FUSION_LIB_RUNTIME_CPU_THREADS_H
#define FUSION_LIB_RUNTIME_CPU_THREADS_H

#include "Team.h"
#include "fusion/Support/Result.h"

#include <algorithm>
#include <cstdint>
#include <mutex>

namespace fusion::cpu {

/// libgomp is loaded by its soname, so a process that has one already shares
/// its pool. Where there is none, the calling thread does all the work.
class Threads {
public:
  /// 0 stands for as many as OpenMP would give the caller.
  static Result<Threads> create(int count);

  int getCount() const;

  /// Divides `items` into a range for each of at most `most` threads, calls
  /// `body(first, end)` for each, and waits.
  template <typename Body>
  void forEachRange(int64_t items, int64_t most, const Body &body) const {
    auto call = [](const void *body, int64_t first, int64_t end) {
      (*static_cast<const Body *>(body))(first, end);
    };
    run({&body, call, items, std::min(most, items)});
  }

  /// The same for a body that returns a `Status`.
  template <typename Body>
  Status tryEachRange(int64_t items, int64_t most, const Body &body) const {
    std::mutex mutex;
    Status outcome;
    forEachRange(items, most, [&](int64_t first, int64_t end) {
      if (Status status = body(first, end); !status) {
        std::scoped_lock lock(mutex);
        outcome = status;
      }
    });
    return outcome;
  }

  /// Calls `body` with threads that neither fork nor sleep between its ranges.
  template <typename Body>
  void keepAwake(const Body &body) const {
    gather(&body, [](const void *body, const Threads &awake) {
      (*static_cast<const Body *>(body))(awake);
    });
  }

private:
  explicit Threads(int count, Team *team = nullptr)
      : count(count), team(team) {}
  void run(Job job) const;
  void gather(const void *body,
              void (*lead)(const void *body, const Threads &awake)) const;

  int count;
  Team *team;
};

/// While it lives, libraries that this thread calls start no OpenMP threads.
class SerialScope {
public:
  SerialScope();
  ~SerialScope();
  SerialScope(const SerialScope &) = delete;

private:
  int outerCount;
  /// Null if there is nothing to put back.
  void (*setCount)(int) = nullptr;
};

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_THREADS_H
