#include "Team.h"

#include "fusion/Runtime/Device.h"

#include <thread>

using namespace fusion::cpu;

void Job::run(int64_t share) const {
  call(body, items * share / shares, items * (share + 1) / shares);
  // Stores that bypass the cache are ordered by nothing weaker.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

/// Returns the value of `word` once that is not `old`.
static uint32_t awaitChange(const std::atomic<uint32_t> &word, uint32_t old) {
  // Yielding lets a member that has no core of its own go on.
  constexpr int spins = 1000, yields = 4000;
  for (int turn = 0;; ++turn) {
    if (uint32_t now = word.load(std::memory_order_acquire); now != old)
      return now;
    if (turn >= spins + yields)
      word.wait(old);
    else if (turn >= spins)
      std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

void Team::announce(uint32_t shares) {
  static_assert(maxCpuThreads < 1 << shareBits);
  uint32_t number = (announcement.load() >> shareBits) + 1;
  announcement = number << shareBits | shares;
  announcement.notify_all();
}

void Team::lead(const Job &next) {
  job = next;
  uint32_t left = next.shares - 1;
  unfinished.store(left, std::memory_order_relaxed);
  announce(next.shares);
  next.run(0);
  while (left > 0)
    left = awaitChange(unfinished, left);
}

void Team::serve(int member) {
  for (uint32_t seen = 0;;) {
    seen = awaitChange(announcement, seen);
    int shares = seen % (1 << shareBits);
    if (shares == 0)
      return;
    if (member >= shares)
      continue;
    job.run(member);
    if (--unfinished == 0)
      unfinished.notify_one();
  }
}
