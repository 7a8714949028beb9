#include "Threads.h"

#include "fusion/Runtime/CPU/Executable.h"
#include "fusion/Support/SharedLibrary.h"

#include <algorithm>
#include <atomic>

using namespace fusion;
using namespace fusion::cpu;

namespace {
struct OpenMp {
  void (*parallel)(void (*)(void *), void *, unsigned threads, unsigned flags);
  int (*getThread)();
  int (*getTeamSize)();
  int (*getMaxThreads)();
  void (*setMaxThreads)(int);
};
} // namespace

static const Result<OpenMp> &getOpenMp() {
  static const Result<OpenMp> loaded = []() -> Result<OpenMp> {
    Result<SharedLibrary> file = SharedLibrary::open({"libgomp.so.1"});
    FUSION_TRY(file);
    OpenMp omp{};
    FUSION_TRY(file->bind("GOMP_parallel", omp.parallel));
    FUSION_TRY(file->bind("omp_get_thread_num", omp.getThread));
    FUSION_TRY(file->bind("omp_get_num_threads", omp.getTeamSize));
    FUSION_TRY(file->bind("omp_get_max_threads", omp.getMaxThreads));
    FUSION_TRY(file->bind("omp_set_num_threads", omp.setMaxThreads));
    return omp;
  }();
  return loaded;
}

int cpu::getDefaultThreadCount() {
  return getOpenMp() ? getOpenMp()->getMaxThreads() : 1;
}

Result<Threads> Threads::create(int count) {
  if (count < 0 || count > Executable::maxThreads)
    return makeError("the thread count is {}, but must be from 0 to {}", count,
                     Executable::maxThreads);
  if (count > 1 && !getOpenMp())
    return makeError("{} threads need OpenMP: {}", count,
                     getOpenMp().error().message);
  return Threads(count);
}

int Threads::getCount() const {
  return count > 0 ? count : getDefaultThreadCount();
}

void Threads::run(int64_t items, int64_t most, const void *body,
                  Call call) const {
  auto runShare = [&](int64_t share, int64_t shares) {
    call(body, items * share / shares, items * (share + 1) / shares);
    // Stores that bypass the cache are ordered by nothing weaker.
    std::atomic_thread_fence(std::memory_order_seq_cst);
  };
  most = std::min(most, items);
  int team = most > 1 ? getCount() : 1;
  if (team == 1)
    return runShare(0, 1);

  // The team is always whole: libgomp ends the threads that one leaves out.
  const OpenMp &omp = *getOpenMp();
  auto runMember = [&] {
    int64_t shares = std::min<int64_t>(omp.getTeamSize(), most);
    if (int thread = omp.getThread(); thread < shares)
      runShare(thread, shares);
  };
  omp.parallel(
      [](void *member) { (*static_cast<decltype(runMember) *>(member))(); },
      &runMember, team, /*flags=*/0);
}

SerialScope::SerialScope() : outerCount(getDefaultThreadCount()) {
  if (outerCount == 1)
    return;
  setCount = getOpenMp()->setMaxThreads;
  setCount(1);
}

SerialScope::~SerialScope() {
  if (setCount)
    setCount(outerCount);
}
