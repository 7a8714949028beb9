#include "Team.h"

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

void Team::runIfOffered(int64_t share) {
  if (!offers[share] || !offers[share].exchange(false))
    return;
  job.run(share);
  if (--unfinished == 0)
    unfinished.notify_one();
}

void Team::lead(const Job &next) {
  job = next;
  unfinished.store(next.shares - 1, std::memory_order_relaxed);
  for (int64_t share = 1; share < next.shares; ++share)
    offers[share].store(true, std::memory_order_release);
  ++news;
  news.notify_all();
  next.run(0);
  for (int64_t share = 1; share < next.shares; ++share)
    runIfOffered(share);
  for (uint32_t left = unfinished; left > 0;)
    left = awaitChange(unfinished, left);
}

void Team::serve(int member) {
  for (uint32_t seen = 0; !isDismissed;) {
    seen = awaitChange(news, seen);
    runIfOffered(member);
  }
}

void Team::dismiss() {
  isDismissed = true;
  ++news;
  news.notify_all();
}
