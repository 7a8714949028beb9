#include "Threads.h"

#include "fusion/Runtime/Device.h"
#include "fusion/Support/SharedLibrary.h"
#include "fusion/Support/Stack.h"

#include <dlfcn.h>
#include <pthread.h>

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

static constexpr const char *openMpName = "libgomp.so.1";

/// A child has none of its parent's threads, and would wait for them for ever.
/// So they end before a fork, and each process starts its own when it needs
/// them. The pool may be PyTorch's so far, which a child's first call would
/// share.
static void endThreadsBeforeFork() {
  constexpr int softPause = 1;
  void *library = dlopen(openMpName, RTLD_LAZY | RTLD_NOLOAD);
  if (void *pause =
          library ? dlsym(library, "omp_pause_resource_all") : nullptr)
    reinterpret_cast<int (*)(int)>(pause)(softPause);
}

[[gnu::constructor]] static void watchForks() {
  pthread_atfork(endThreadsBeforeFork, nullptr, nullptr);
}

static const Result<OpenMp> &getOpenMp() {
  static const Result<OpenMp> loaded = []() -> Result<OpenMp> {
    // Whoever loads one later gets this one, so the system's comes first.
    Result<SharedLibrary> file = SharedLibrary::open(
        {openMpName, getBundledFolder() + "/" + openMpName});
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

static int getDefaultThreadCount() {
  return getOpenMp() ? getOpenMp()->getMaxThreads() : 1;
}

Result<Threads> Threads::create(int count) {
  if (count < 0 || count > maxCpuThreads)
    return makeError("the thread count is {}, but must be from 0 to {}", count,
                     maxCpuThreads);
  if (!getOpenMp() && count > 1)
    return makeError("{} threads need OpenMP: {}", count,
                     getOpenMp().error().message);
  return Threads(count);
}

int Threads::getCount() const {
  return count > 0 ? count
                   : std::min<int>(getDefaultThreadCount(), maxCpuThreads);
}

void Threads::gather(const void *body,
                     void (*lead)(const void *, const Threads &)) const {
  if (team || getCount() == 1)
    return lead(body, *this);
  // The team is always whole: libgomp ends the threads that one leaves out.
  const OpenMp &omp = *getOpenMp();
  Team fresh;
  auto runMember = [&] {
    if (int member = omp.getThread())
      return withStack(runStackBytes * 3 / 4, [&] { fresh.serve(member); });
    lead(body, Threads(omp.getTeamSize(), &fresh));
    fresh.dismiss();
  };
  omp.parallel(
      [](void *member) { (*static_cast<decltype(runMember) *>(member))(); },
      &runMember, getCount(), /*flags=*/0);
}

void Threads::run(Job job) const {
  job.shares = job.shares > 1 ? std::min<int64_t>(job.shares, getCount()) : 1;
  if (job.shares == 1)
    job.run(0);
  else if (team)
    team->lead(job);
  else
    keepAwake([&](const Threads &awake) { awake.run(job); });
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
