// cuBLAS's triangular solves and its batched LU.

#include "CublasLt/Descriptors.h"
#include "Solvers/Call.h"

using namespace fusion::sim;
using namespace fusion::sim::solvers;
using lt::getStatus;
using Entries = HandleEntries<cublasHandle_t>;

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  return getStatus(Entries::create(handle));
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return getStatus(Entries::destroy(handle));
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return getStatus(Entries::setStream(handle, stream));
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t bytes) {
  return getStatus(Entries::change(handle, [&](Binding &binding) -> MaybeError {
    if (std::bit_cast<CUdeviceptr>(workspace) % 256 != 0)
      return makeError(CUDA_ERROR_INVALID_VALUE,
                       "the workspace must be aligned to 256 bytes");
    binding.workspace = static_cast<const std::byte *>(workspace);
    binding.workspaceBytes = bytes;
    return std::nullopt;
  }));
}

namespace {
/// The arguments of trsm, but for the matrices' addresses.
template <typename T>
struct Trsm {
  void solve(Call &call, const T *deviceA, T *deviceB) const {
    call.require(side <= CUBLAS_SIDE_RIGHT && operation <= CUBLAS_OP_C &&
                     diagonal <= CUBLAS_DIAG_UNIT,
                 "the side, the operation or the diagonal is unknown");
    call.require(alpha.has_value(), "alpha is null");
    char triangle = call.getTriangle(fill);
    int order = side == CUBLAS_SIDE_LEFT ? m : n;
    auto *a = call.claim(Call::Read, deviceA, {"A", order, order, lda});
    auto *b = call.claim(Call::Update, deviceB, {"B", m, n, ldb});
    if (auto lapack = call.getLapack<T>())
      lapack->trsm("LR"[side], triangle, "NTC"[operation], "NU"[diagonal], m, n,
                   std::bit_cast<Host<T>>(*alpha), a, lda, b, ldb);
  }

  cublasSideMode_t side;
  cublasFillMode_t fill;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
  int m, n;
  std::optional<T> alpha;
  int lda, ldb;
};
} // namespace

template <typename T>
static std::optional<T> readHost(const T *value) {
  return value ? std::optional(*value) : std::nullopt;
}

template <typename T>
static cublasStatus_t trsm(cublasHandle_t handle, const Trsm<T> &problem,
                           const T *a, T *b) {
  return getStatus(
      Entries::run(handle, [=](Call &call) { problem.solve(call, a, b); }));
}

template <typename T>
static cublasStatus_t trsmBatched(cublasHandle_t handle, const Trsm<T> &problem,
                                  const T *const *a, T *const *b, int count) {
  return getStatus(Entries::run(handle, [=](Call &call) {
    call.checkBatch(count);
    for (int i = 0; i < count && call; ++i)
      problem.solve(call, call.getPointer(a, i), call.getPointer(b, i));
  }));
}

template <typename T>
static cublasStatus_t getrfBatched(cublasHandle_t handle, int n,
                                   T *const *matrices, int lda, int *allPivots,
                                   int *infos, int count) {
  return getStatus(Entries::run(handle, [=](Call &call) {
    call.checkBatch(count);
    call.require(allPivots, "LU without pivoting is not simulated");
    for (int64_t i = 0; i < count && call; ++i) {
      auto *a = call.claim(Call::Update, call.getPointer(matrices, i),
                           {"A", n, n, lda});
      int *pivots = call.claim(Call::Write, allPivots + i * n, n);
      int *info = call.claim(Call::Write, infos + i, 1);
      if (auto lapack = call.getLapack<T>())
        *info = lapack->getrf(n, n, a, lda, pivots);
    }
  }));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define FUSION_DEFINE_ENTRIES(X, T, ...)                                       \
  cublasStatus_t cublas##X##trsm_v2(                                           \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,     \
      cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,           \
      const T *alpha, const T *a, int lda, T *b, int ldb) {                    \
    return trsm<T>(                                                            \
        handle, {side, fill, op, diagonal, m, n, readHost(alpha), lda, ldb},   \
        a, b);                                                                 \
  }                                                                            \
  cublasStatus_t cublas##X##trsmBatched(                                       \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,     \
      cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,           \
      const T *alpha, const T *const a[], int lda, T *const b[], int ldb,      \
      int count) {                                                             \
    return trsmBatched<T>(                                                     \
        handle, {side, fill, op, diagonal, m, n, readHost(alpha), lda, ldb},   \
        a, b, count);                                                          \
  }                                                                            \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t handle, int n,         \
                                         T *const a[], int lda, int *pivots,   \
                                         int *info, int count) {               \
    return getrfBatched(handle, n, a, lda, pivots, info, count);               \
  }
// NOLINTEND(bugprone-macro-parentheses)

FUSION_FOR_EACH_ELEMENT_TYPE(FUSION_DEFINE_ENTRIES)
