// Threads that stand by between the steps of a call.

#ifndef FUSION_LIB_RUNTIME_CPU_TEAM_H
#define FUSION_LIB_RUNTIME_CPU_TEAM_H

#include "fusion/Runtime/Device.h"

#include <array>
#include <atomic>
#include <cstdint>

namespace fusion::cpu {

/// `items`, which are to be divided evenly into `shares`.
struct Job {
  void run(int64_t share) const;

  const void *body = nullptr;
  void (*call)(const void *body, int64_t first, int64_t end) = nullptr;
  int64_t items = 0, shares = 0;
};

/// A leader hands out jobs, and each member takes the share that has its
/// number. A short step takes less time than waking a thread, so they spin, and
/// sleep only through long waits.
class Team {
public:
  /// Runs share 0, and any that its member has not begun by then, perhaps for
  /// want of a core. Returns once all are done.
  void lead(const Job &job);
  /// Returns once the leader has called `dismiss`.
  void serve(int member);
  void dismiss();

private:
  void runIfOffered(int64_t share);

  /// Whoever has taken an offer may read this, until it has finished.
  Job job;
  /// It changes with each job, and on dismissal.
  std::atomic<uint32_t> news = 0;
  std::atomic<bool> isDismissed = false;
  std::array<std::atomic<bool>, maxCpuThreads> offers{};
  alignas(64) std::atomic<uint32_t> unfinished = 0;
};

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_TEAM_H
