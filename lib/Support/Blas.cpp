#include "fusion/Support/Blas.h"

#include <cstdlib>
#include <map>
#include <mutex>

using namespace fusion;

/// The scopes that hold one library's thread count at 1.
struct Blas::SharedCount {
  std::mutex mutex;
  int scopes = 0;
  int outerCount = 1;
};

Blas::Blas(SharedLibrary opened) : file(std::move(opened)) {
  constexpr int builtWithOpenMp = 2;
  int (*getThreading)() = nullptr;
  if (!bind("openblas_get_parallel", getThreading))
    return;
  // That build follows OpenMP's count, and its own setter would change it.
  if (getThreading() == builtWithOpenMp &&
      bind("omp_get_max_threads", getThreads) &&
      bind("omp_set_num_threads", setThreads))
    return;
  if (!bind("openblas_get_num_threads", getThreads) ||
      !bind("openblas_set_num_threads", setThreads))
    return;
  // LAPACKE and CBLAS may be two doors to one library.
  static std::mutex mutex;
  static auto &counts = *new std::map<void (*)(int), SharedCount>;
  std::scoped_lock lock(mutex);
  shared = &counts[setThreads];
}

Result<Blas> Blas::open(const std::vector<std::string> &candidates) {
  // MKL, which PyTorch brings, exports the same Fortran names.
  Result<SharedLibrary> file =
      SharedLibrary::open(candidates, SharedLibrary::Lookup::LibraryFirst);
  FUSION_TRY(file);
  return Blas(*file);
}

static std::vector<std::string> listWithBundled(const std::string &name) {
  return listCandidates({name, "libscipy_openblas.so"}, {getBundledFolder()});
}

const Result<Blas> &Blas::getWithCblas() {
  static const Result<Blas> instance = []() -> Result<Blas> {
    Result<Blas> blas = open(listWithBundled("libopenblas.so.0"));
    if (!blas)
      return makeError("cannot load OpenBLAS: {}", blas.error().message);
    return blas;
  }();
  return instance;
}

const Result<Blas> &Blas::getWithLapacke() {
  static const Result<Blas> instance = []() -> Result<Blas> {
    const char *chosen = std::getenv("FUSION_LAPACKE");
    Result<Blas> blas = chosen && *chosen
                            ? open({chosen})
                            : open(listWithBundled("liblapacke.so.3"));
    if (!blas)
      return makeError("cannot load LAPACKE; install it with OpenBLAS, or set "
                       "FUSION_LAPACKE to its file ({})",
                       blas.error().message);
    return blas;
  }();
  return instance;
}

/// Returns the count as it was.
static int limitToOne(int (*getThreads)(), void (*setThreads)(int)) {
  int count = getThreads();
  if (count > 1)
    setThreads(1);
  return count;
}

Blas::SerialScope::SerialScope(const Blas &blas) : blas(blas) {
  if (blas.shared) {
    std::scoped_lock lock(blas.shared->mutex);
    if (blas.shared->scopes++ == 0)
      blas.shared->outerCount = limitToOne(blas.getThreads, blas.setThreads);
  } else if (blas.setThreads) {
    outerCount = limitToOne(blas.getThreads, blas.setThreads);
  }
}

Blas::SerialScope::~SerialScope() {
  if (blas.shared) {
    std::scoped_lock lock(blas.shared->mutex);
    if (--blas.shared->scopes == 0 && blas.shared->outerCount > 1)
      blas.setThreads(blas.shared->outerCount);
  } else if (outerCount > 1) {
    blas.setThreads(outerCount);
  }
}
