// Shares a LapackProblem's batch among the threads. One thread does all of a
// matrix, so the bits do not depend on how many there are.

#include "Libraries.h"
#include "SmallCholesky.h"

#include "fusion/Support/Lapack.h"

#include <algorithm>
#include <new>

using namespace fusion;
using namespace fusion::cpu;
using Routine = LapackProblem::Routine;

namespace {
template <typename T>
class PreparedLapack : public PreparedCall {
public:
  PreparedLapack(const LapackProblem &problem, Lapack<T> prototype)
      : problem(problem), strides(problem.getStrides()),
        prototype(std::move(prototype)) {}

  Status run(const Problem &given, std::span<void *const> buffers,
             void *scratch, const Threads &threads) const override;

private:
  int64_t countUsefulThreads(int64_t batch) const;
  void solve(Lapack<T> &lapack, std::span<void *const> buffers,
             int64_t index) const;

  LapackProblem problem;
  std::vector<uint64_t> strides;
  Lapack<T> prototype;
};
} // namespace

template <typename T>
int64_t PreparedLapack<T>::countUsefulThreads(int64_t batch) const {
  // In multiplications: what a call costs at the least, and what pays for
  // waking a thread.
  constexpr double callWork = 1 << 10, threadWork = 1 << 15;
  // OpenBLAS has buffers for a fixed number of callers at once.
  constexpr double maxCallers = 64;
  double work = callWork + double(problem.m) * problem.n * problem.k;
  return std::clamp(work * batch / threadWork, 1.0, maxCallers);
}

template <typename T>
void PreparedLapack<T>::solve(Lapack<T> &lapack, std::span<void *const> buffers,
                              int64_t index) const {
  auto at = [&](size_t buffer) -> void * {
    return static_cast<std::byte *>(buffers[buffer]) + index * strides[buffer];
  };
  auto numbers = [&](size_t buffer) { return static_cast<T *>(at(buffer)); };
  auto spectrum = [&] { return static_cast<RealOf<T> *>(at(2)); };
  auto report = [&](int info) {
    *static_cast<int *>(at(buffers.size() - 1)) = info;
  };
  int m = problem.m, n = problem.n, k = problem.k;
  char triangle = problem.isLower ? 'L' : 'U';
  bool hasVectors = problem.vectors != LapackProblem::Vectors::None;
  T *a = numbers(0);
  switch (problem.routine) {
  case Routine::Trsm:
    return lapack.trsm(problem.isLeftSide ? 'L' : 'R', triangle,
                       "NTC"[static_cast<size_t>(problem.transpose)],
                       problem.hasUnitDiagonal ? 'U' : 'N', m, n, 1, numbers(1),
                       k, a, m);
  case Routine::Potrf:
    return report(lapack.potrf(triangle, n, a, n));
  case Routine::Getrf:
    return report(lapack.getrf(m, n, a, m, static_cast<int *>(at(2))));
  case Routine::Geqrf:
    return report(lapack.geqrf(m, n, a, m, numbers(2)));
  case Routine::Orgqr:
    return report(lapack.orgqr(m, n, k, a, m, numbers(1)));
  case Routine::Syevd:
    return report(
        lapack.syevd(hasVectors ? 'V' : 'N', triangle, n, a, n, spectrum()));
  case Routine::Gesvd: {
    char job = "NSA"[static_cast<size_t>(problem.vectors)];
    return report(lapack.gesvd(job, job, m, n, a, m, spectrum(),
                               hasVectors ? numbers(3) : nullptr, m,
                               hasVectors ? numbers(4) : nullptr, n));
  }
  case Routine::Syevj:
  case Routine::Gesvdj:
    assert(false && "preparation refuses these");
  }
}

template <typename T>
Status PreparedLapack<T>::run(const Problem &given,
                              std::span<void *const> buffers, void *,
                              const Threads &threads) const {
  if (buffers.size() != strides.size())
    return makeError("the step has {} buffers, but needs {}", buffers.size(),
                     strides.size());
  int64_t batch = std::get<LapackProblem>(given).batch;
  return threads.tryEachRange(
      batch, countUsefulThreads(batch),
      [&](int64_t first, int64_t end) -> Status {
        if constexpr (!Lapack<T>::isComplex) {
          if (isSmallCholesky(problem)) {
            factorSmallCholesky(
                problem,
                static_cast<T *>(buffers[0]) + first * problem.n * problem.n,
                static_cast<int *>(buffers.back()) + first, end - first);
            return {};
          }
        }
        // Each thread keeps its workspace from one call to the next.
        thread_local Lapack<T> lapack = prototype;
        Blas::SerialScope serial(*Blas::getWithLapacke());
        try {
          for (int64_t index = first; index < end; ++index)
            solve(lapack, buffers, index);
        } catch (const std::bad_alloc &) {
          return makeError("there is no memory for LAPACK's workspace");
        }
        return {};
      });
}

template <typename T>
static Preparation prepareAs(const LapackProblem &problem) {
  Result<Lapack<T>> lapack = Lapack<T>::open();
  FUSION_TRY(lapack);
  return std::make_shared<PreparedLapack<T>>(problem, *lapack);
}

Preparation Libraries::prepareNew(const LapackProblem &problem, bool) {
  if (problem.routine == Routine::Syevj || problem.routine == Routine::Gesvdj)
    return makeError("LAPACK has no {}; legalize the linear algebra for a CPU",
                     toString(problem.routine));
  switch (problem.type) {
  case ElementType::F32:
    return prepareAs<float>(problem);
  case ElementType::F64:
    return prepareAs<double>(problem);
  case ElementType::ComplexF32:
    return prepareAs<std::complex<float>>(problem);
  case ElementType::ComplexF64:
    return prepareAs<std::complex<double>>(problem);
  default:
    return makeError("LAPACK takes no {}", toString(problem.type));
  }
}
