// cuSOLVER's routines, for any element type: their rules, their arithmetic and
// their side effects. Each takes its function's arguments, but for the handle.

#ifndef FUSION_SIMULATOR_SOLVERS_CUSOLVER_H
#define FUSION_SIMULATOR_SOLVERS_CUSOLVER_H

#include "Solvers/Call.h"

#include <climits>

namespace fusion::sim::solvers {

struct SyevjOptions {};
struct GesvdjOptions {};

template <typename Options>
void checkOptions(Call &call, void *handle) {
  Options options;
  call.note(Handles<Options>::read(handle, options));
}

/// The elements of workspace that every routine asks for.
inline int getWorkSize(int m, int n, int count = 1) {
  return std::min<int64_t>((int64_t{m} + n + 64) * count, INT_MAX);
}

inline void answerQuery(Call &call, const Layout &a, int *size, int count = 1) {
  call.check(a);
  call.checkBatch(count);
  call.note(setOutput(size, getWorkSize(a.rows, a.columns, count)));
}

template <typename T>
void claimWorkspace(Call &call, T *work, int size, int needed) {
  call.require(size >= needed, "the workspace has {} elements, but needs {}",
               size, needed);
  call.claim(Call::Write, work, size);
  call.spoil(work, size);
}

inline char getJob(Call &call, cusolverEigMode_t mode) {
  call.require(mode <= CUSOLVER_EIG_MODE_VECTOR, "the mode is unknown");
  return mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';
}

/// Nothing promises that an iteration on such a matrix ends, or reports it.
template <typename T>
void requireFinite(Call &call, const T *a, const Layout &layout,
                   char triangle = 'A') {
  for (int64_t j = 0; call && j < layout.columns; ++j) {
    for (int64_t i = triangle == 'L' ? j : 0;
         i < (triangle == 'U' ? j + 1 : layout.rows); ++i) {
      T value = a[j * layout.ld + i];
      call.require(std::isfinite(std::real(value)) &&
                       std::isfinite(std::imag(value)),
                   "A is not finite in row {}, column {}", i, j);
    }
  }
}

template <typename T>
Host<T> *factorCholesky(Call &call, cublasFillMode_t fill, int n, T *deviceA,
                        int lda, int *deviceInfo) {
  char triangle = call.getTriangle(fill);
  auto *a = call.claim(Call::Update, deviceA, {"A", n, n, lda});
  int *info = call.claim(Call::Write, deviceInfo, 1);
  if (auto lapack = call.getLapack<T>())
    *info = lapack->potrf(triangle, n, a, lda);
  return a;
}

template <typename T>
void potrf(Call &call, cublasFillMode_t fill, int n, T *a, int lda, T *work,
           int size, int *info) {
  claimWorkspace(call, work, size, getWorkSize(n, n));
  factorCholesky(call, fill, n, a, lda, info);
}

template <typename T>
void potrfBatched(Call &call, cublasFillMode_t fill, int n, T **matrices,
                  int lda, int *infos, int count) {
  call.checkBatch(count);
  for (int index = 0; index < count && call; ++index) {
    auto *a = factorCholesky(call, fill, n, call.getPointer(matrices, index),
                             lda, infos + index);
    // The other triangle is this routine's workspace.
    for (int64_t j = 0; call && j < n; ++j)
      for (int64_t i = 0; i < j; ++i)
        a[fill == CUBLAS_FILL_MODE_LOWER ? j * lda + i : i * lda + j] = NAN;
  }
}

template <typename T>
void getrf(Call &call, int m, int n, T *deviceA, int lda, T *work,
           int *devicePivots, int *deviceInfo) {
  call.require(devicePivots, "LU without pivoting is not simulated");
  auto *a = call.claim(Call::Update, deviceA, {"A", m, n, lda});
  claimWorkspace(call, work, getWorkSize(m, n), getWorkSize(m, n));
  int *pivots = call.claim(Call::Write, devicePivots, std::min(m, n));
  int *info = call.claim(Call::Write, deviceInfo, 1);
  if (auto lapack = call.getLapack<T>())
    *info = lapack->getrf(m, n, a, lda, pivots);
}

template <typename T>
void geqrf(Call &call, int m, int n, T *deviceA, int lda, T *deviceTau, T *work,
           int size, int *deviceInfo) {
  auto *a = call.claim(Call::Update, deviceA, {"A", m, n, lda});
  claimWorkspace(call, work, size, getWorkSize(m, n));
  auto *tau = call.claim(Call::Write, deviceTau, std::min(m, n));
  int *info = call.claim(Call::Write, deviceInfo, 1);
  if (auto lapack = call.getLapack<T>())
    *info = lapack->geqrf(m, n, a, lda, tau);
}

template <typename T>
void orgqr(Call &call, int m, int n, int k, T *deviceA, int lda,
           const T *deviceTau, T *work, int size, int *deviceInfo) {
  call.require(0 <= k && k <= n && n <= m,
               "m, n and k are {}, {} and {}, but must not ascend", m, n, k);
  auto *a = call.claim(Call::Update, deviceA, {"A", m, n, lda});
  claimWorkspace(call, work, size, getWorkSize(m, n));
  auto *tau = call.claim(Call::Read, deviceTau, k);
  int *info = call.claim(Call::Write, deviceInfo, 1);
  if (auto lapack = call.getLapack<T>())
    *info = lapack->orgqr(m, n, k, a, lda, tau);
}

enum class Outcome { Converges, Fails };

/// Of a batch's matrix, under a FusionSimJacobi.
inline Outcome getOutcome(int jacobi, int64_t matrix) {
  bool fails = jacobi == FusionSimJacobiFail && matrix % 2 == 0;
  return fails ? Outcome::Fails : Outcome::Converges;
}

/// What an unfinished iteration leaves: finite, so that only `info` tells.
template <typename T>
void garble(T *a, const Layout &layout) {
  for (int64_t j = 0; j < layout.columns; ++j)
    std::fill_n(a + j * layout.ld, layout.rows, T(0.375));
}

template <typename T, typename Real>
void findEigenvalues(Call &call, cusolverEigMode_t mode, cublasFillMode_t fill,
                     int n, T *deviceA, int lda, Real *deviceW, int *deviceInfo,
                     Outcome outcome = Outcome::Converges) {
  char job = getJob(call, mode), triangle = call.getTriangle(fill);
  Layout layout{"A", n, n, lda};
  auto *a = call.claim(Call::Update, deviceA, layout);
  Real *w = call.claim(Call::Write, deviceW, n);
  int *info = call.claim(Call::Write, deviceInfo, 1);
  requireFinite(call, a, layout, triangle);
  if (auto lapack = call.getLapack<T>())
    *info = lapack->syevd(job, triangle, n, a, lda, w);
  if (call && outcome == Outcome::Fails) {
    *info = n + 1;
    garble(a, layout);
    garble(w, {"W", n, 1, n});
  }
  if (job == 'N')
    call.spoil(deviceA, layout.getCount());
}

template <typename T, typename Real>
void syevd(Call &call, cusolverEigMode_t mode, cublasFillMode_t fill, int n,
           T *a, int lda, Real *w, T *work, int size, int *info) {
  claimWorkspace(call, work, size, getWorkSize(n, n));
  findEigenvalues(call, mode, fill, n, a, lda, w, info);
}

template <typename T, typename Real>
void syevjBatched(Call &call, int jacobi, cusolverEigMode_t mode,
                  cublasFillMode_t fill, int n, T *a, int lda, Real *w, T *work,
                  int size, int *info, syevjInfo_t options, int count) {
  checkOptions<SyevjOptions>(call, options);
  call.checkBatch(count);
  claimWorkspace(call, work, size, getWorkSize(n, n, count));
  for (int64_t i = 0; i < count && call; ++i)
    findEigenvalues(call, mode, fill, n, a + i * lda * n, lda, w + i * n,
                    info + i, getOutcome(jacobi, i));
}

/// Returns the host's view of V^H.
template <typename T, typename Real>
Host<T> *findSingularValues(Call &call, char jobU, char jobVh, int m, int n,
                            T *deviceA, int lda, Real *deviceS, T *deviceU,
                            int ldu, T *deviceVh, int ldvh, int *deviceInfo,
                            Outcome outcome = Outcome::Converges) {
  auto countVectors = [&](char job, int all) {
    call.require(job == 'A' || job == 'S' || job == 'N',
                 "a job must be 'A', 'S' or 'N'");
    return job == 'A' ? all : job == 'S' ? std::min(m, n) : 0;
  };
  Layout layout{"A", m, n, lda};
  auto *a = call.claim(Call::Update, deviceA, layout);
  Real *s = call.claim(Call::Write, deviceS, std::min(m, n));
  Layout uLayout{"U", m, countVectors(jobU, m), ldu};
  Layout vhLayout{"V", countVectors(jobVh, n), n, ldvh};
  auto *u = call.claim(Call::Write, deviceU, uLayout);
  auto *vh = call.claim(Call::Write, deviceVh, vhLayout);
  int *info = call.claim(Call::Write, deviceInfo, 1);
  requireFinite(call, a, layout);
  if (auto lapack = call.getLapack<T>())
    *info = lapack->gesvd(jobU, jobVh, m, n, a, lda, s, u, ldu, vh, ldvh);
  if (call && outcome == Outcome::Fails) {
    *info = std::min(m, n) + 1;
    garble(s, {"S", std::min(m, n), 1, m});
    garble(u, uLayout);
    garble(vh, vhLayout);
  }
  call.spoil(deviceA, layout.getCount());
  return vh;
}

inline void requireTall(Call &call, int m, int n) {
  call.require(m >= n, "A is {} by {}, but must not be wide", m, n);
}

template <typename T, typename Real>
void gesvd(Call &call, signed char jobU, signed char jobVh, int m, int n, T *a,
           int lda, Real *s, T *u, int ldu, T *vh, int ldvh, T *work, int size,
           Real *superdiagonal, int *info) {
  requireTall(call, m, n);
  claimWorkspace(call, work, size, getWorkSize(m, n));
  if (superdiagonal)
    call.spoil(superdiagonal, std::max(n - 1, 0));
  findSingularValues(call, jobU, jobVh, m, n, a, lda, s, u, ldu, vh, ldvh,
                     info);
}

inline void requireSmall(Call &call, int m, int n) {
  call.require(m <= 32 && n <= 32, "A is {} by {}, but may be at most 32 by 32",
               m, n);
}

template <typename T>
void takeAdjoint(T *a, int n, int ld) {
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < j; ++i)
      std::swap(a[j * ld + i], a[i * ld + j]);
  if constexpr (Lapack<T>::isComplex)
    for (int j = 0; j < n; ++j)
      for (int i = 0; i < n; ++i)
        a[j * ld + i] = conj(a[j * ld + i]);
}

/// Unlike gesvd, it gives V itself, and all of both U and V.
template <typename T, typename Real>
void gesvdjBatched(Call &call, int jacobi, cusolverEigMode_t mode, int m, int n,
                   T *a, int lda, Real *s, T *u, int ldu, T *v, int ldv,
                   T *work, int size, int *info, gesvdjInfo_t options,
                   int count) {
  checkOptions<GesvdjOptions>(call, options);
  call.checkBatch(count);
  requireSmall(call, m, n);
  claimWorkspace(call, work, size, getWorkSize(m, n, count));
  bool wantsVectors = getJob(call, mode) == 'V';
  for (int64_t i = 0; i < count && call; ++i) {
    auto *vh = findSingularValues(call, 'A', 'A', m, n, a + i * lda * n, lda,
                                  s + i * std::min(m, n), u + i * ldu * m, ldu,
                                  v + i * ldv * n, ldv, info + i,
                                  getOutcome(jacobi, i));
    if (call)
      takeAdjoint(vh, n, ldv);
  }
  // It needs their memory even so.
  if (!wantsVectors) {
    call.spoil(u, int64_t{count} * ldu * m);
    call.spoil(v, int64_t{count} * ldv * n);
  }
}

} // namespace fusion::sim::solvers

#endif // FUSION_SIMULATOR_SOLVERS_CUSOLVER_H
