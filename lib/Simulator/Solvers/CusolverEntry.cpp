// cuSOLVER's entry points.

#include "Solvers/Cusolver.h"

using namespace fusion::sim;
using namespace fusion::sim::solvers;
using Entries = HandleEntries<cusolverDnHandle_t>;
using Handle = cusolverDnHandle_t;
using Fill = cublasFillMode_t;
using Mode = cusolverEigMode_t;

static cusolverStatus_t getStatus(CUresult code) {
  switch (code) {
  case CUDA_SUCCESS:
    return CUSOLVER_STATUS_SUCCESS;
  case CUDA_ERROR_INVALID_VALUE:
  case CUDA_ERROR_INVALID_HANDLE:
    return CUSOLVER_STATUS_INVALID_VALUE;
  case CUDA_ERROR_NOT_SUPPORTED:
    return CUSOLVER_STATUS_NOT_SUPPORTED;
  case CUDA_ERROR_NOT_INITIALIZED:
  case CUDA_ERROR_INVALID_CONTEXT:
    return CUSOLVER_STATUS_NOT_INITIALIZED;
  default:
    return CUSOLVER_STATUS_EXECUTION_FAILED;
  }
}

cusolverStatus_t cusolverDnCreate(Handle *handle) {
  return getStatus(Entries::create(handle));
}

cusolverStatus_t cusolverDnDestroy(Handle handle) {
  return getStatus(Entries::destroy(handle));
}

cusolverStatus_t cusolverDnSetStream(Handle handle, cudaStream_t stream) {
  return getStatus(Entries::setStream(handle, stream));
}

cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t *info) {
  return getStatus(
      enter([&] { return Handles<SyevjOptions>::create(info, {}); }));
}

cusolverStatus_t cusolverDnDestroySyevjInfo(syevjInfo_t info) {
  return getStatus(enter([&] { return Handles<SyevjOptions>::destroy(info); }));
}

cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t *info) {
  return getStatus(
      enter([&] { return Handles<GesvdjOptions>::create(info, {}); }));
}

cusolverStatus_t cusolverDnDestroyGesvdjInfo(gesvdjInfo_t info) {
  return getStatus(
      enter([&] { return Handles<GesvdjOptions>::destroy(info); }));
}

template <typename... Args>
static cusolverStatus_t run(Handle handle, void (*routine)(Call &, Args...),
                            std::type_identity_t<Args>... args) {
  return getStatus(
      Entries::run(handle, [=](Call &call) { routine(call, args...); }));
}

/// The current device's. If there is none, the call goes on to fail.
static int getJacobiMode() {
  int mode = FusionSimJacobiConverge;
  enterContext([&](Device &device, Context &) {
    return setOutput(&mode, device.options.jacobi);
  });
  return mode;
}

static cusolverStatus_t query(Handle handle, int m, int n, int lda, int *size,
                              int count = 1,
                              void (*rule)(Call &, int, int) = nullptr) {
  return getStatus(Entries::run(handle, [&](Call &call) {
    if (rule)
      rule(call, m, n);
    answerQuery(call, {"A", m, n, lda}, size, count);
  }));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define FUSION_DEFINE_ENTRIES(X, T, Real, ORGQR, SYEV)                         \
  cusolverStatus_t cusolverDn##X##potrf_bufferSize(Handle h, Fill, int n, T *, \
                                                   int lda, int *size) {       \
    return query(h, n, n, lda, size);                                          \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##potrf(Handle h, Fill fill, int n, T *a,      \
                                        int lda, T *work, int size,            \
                                        int *info) {                           \
    return run(h, potrf<T>, fill, n, a, lda, work, size, info);                \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##potrfBatched(                                \
      Handle h, Fill fill, int n, T *a[], int lda, int *info, int count) {     \
    return run(h, potrfBatched<T>, fill, n, a, lda, info, count);              \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##getrf_bufferSize(Handle h, int m, int n,     \
                                                   T *, int lda, int *size) {  \
    return query(h, m, n, lda, size);                                          \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##getrf(Handle h, int m, int n, T *a, int lda, \
                                        T *work, int *pivots, int *info) {     \
    return run(h, getrf<T>, m, n, a, lda, work, pivots, info);                 \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##geqrf_bufferSize(Handle h, int m, int n,     \
                                                   T *, int lda, int *size) {  \
    return query(h, m, n, lda, size);                                          \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##geqrf(Handle h, int m, int n, T *a, int lda, \
                                        T *tau, T *work, int size,             \
                                        int *info) {                           \
    return run(h, geqrf<T>, m, n, a, lda, tau, work, size, info);              \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##ORGQR##_bufferSize(                          \
      Handle h, int m, int n, int, const T *, int lda, const T *, int *size) { \
    return query(h, m, n, lda, size, 1, requireTall);                          \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##ORGQR(Handle h, int m, int n, int k, T *a,   \
                                        int lda, const T *tau, T *work,        \
                                        int size, int *info) {                 \
    return run(h, orgqr<T>, m, n, k, a, lda, tau, work, size, info);           \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##SYEV##d_bufferSize(                          \
      Handle h, Mode, Fill, int n, const T *, int lda, const Real *,           \
      int *size) {                                                             \
    return query(h, n, n, lda, size);                                          \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##SYEV##d(Handle h, Mode mode, Fill fill,      \
                                          int n, T *a, int lda, Real *w,       \
                                          T *work, int size, int *info) {      \
    return run(h, syevd<T, Real>, mode, fill, n, a, lda, w, work, size, info); \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##SYEV##jBatched_bufferSize(                   \
      Handle h, Mode, Fill, int n, const T *, int lda, const Real *,           \
      int *size, syevjInfo_t, int count) {                                     \
    return query(h, n, n, lda, size, count);                                   \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##SYEV##jBatched(                              \
      Handle h, Mode mode, Fill fill, int n, T *a, int lda, Real *w, T *work,  \
      int size, int *info, syevjInfo_t options, int count) {                   \
    return run(h, syevjBatched<T, Real>, getJacobiMode(), mode, fill, n, a,    \
               lda, w, work, size, info, options, count);                      \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##gesvd_bufferSize(Handle h, int m, int n,     \
                                                   int *size) {                \
    return query(h, m, n, std::max(m, 1), size, 1, requireTall);               \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##gesvd(                                       \
      Handle h, signed char jobU, signed char jobVh, int m, int n, T *a,       \
      int lda, Real *s, T *u, int ldu, T *vh, int ldvh, T *work, int size,     \
      Real *superdiagonal, int *info) {                                        \
    return run(h, gesvd<T, Real>, jobU, jobVh, m, n, a, lda, s, u, ldu, vh,    \
               ldvh, work, size, superdiagonal, info);                         \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##gesvdjBatched_bufferSize(                    \
      Handle h, Mode, int m, int n, const T *, int lda, const Real *,          \
      const T *, int, const T *, int, int *size, gesvdjInfo_t, int count) {    \
    return query(h, m, n, lda, size, count, requireSmall);                     \
  }                                                                            \
  cusolverStatus_t cusolverDn##X##gesvdjBatched(                               \
      Handle h, Mode mode, int m, int n, T *a, int lda, Real *s, T *u,         \
      int ldu, T *v, int ldv, T *work, int size, int *info,                    \
      gesvdjInfo_t options, int count) {                                       \
    return run(h, gesvdjBatched<T, Real>, getJacobiMode(), mode, m, n, a, lda, \
               s, u, ldu, v, ldv, work, size, info, options, count);           \
  }
// NOLINTEND(bugprone-macro-parentheses)

FUSION_FOR_EACH_ELEMENT_TYPE(FUSION_DEFINE_ENTRIES)
