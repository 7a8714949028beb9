// Threads that stand by between the steps of a call.

#ifndef FUSION_LIB_RUNTIME_CPU_TEAM_H
#define FUSION_LIB_RUNTIME_CPU_TEAM_H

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
  /// Runs share 0, and waits for the others.
  void lead(const Job &job);
  /// Returns once the leader has called `dismiss`.
  void serve(int member);
  void dismiss() { announce(0); }

private:
  void announce(uint32_t shares);

  static constexpr int shareBits = 11;
  /// The number of the job, and its shares. Only those members may read `job`,
  /// since the leader does not wait for the rest.
  alignas(64) std::atomic<uint32_t> announcement = 0;
  Job job;
  alignas(64) std::atomic<uint32_t> unfinished = 0;
};

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_TEAM_H
