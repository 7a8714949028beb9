// Has cuBLAS or cuSOLVER solve a LapackProblem, a chunk of the batch at a time.

#include "Libraries.h"
#include "SolverSession.h"

#include "fusion/Runtime/CUDA/LapackChoice.h"

#include <array>
#include <bit>

using namespace fusion;
using namespace fusion::cuda;
using Routine = LapackProblem::Routine;
using Vectors = LapackProblem::Vectors;

static bool isJacobi(const LapackProblem &problem) {
  return problem.routine == Routine::Syevj ||
         problem.routine == Routine::Gesvdj;
}

static uint64_t alignScratch(uint64_t bytes) {
  constexpr uint64_t unit = Plan::workspaceAlignment;
  return (bytes + unit - 1) / unit * unit;
}

namespace {
/// Memory, as whatever pointer a function takes.
struct Address {
  template <typename T>
  operator T *() const {
    return std::bit_cast<T *>(value);
  }
  CUdeviceptr value = 0;
};

/// What one call of the library works on.
struct Chunk {
  int count;
  /// The first matrix's part of each of the step's reads, then writes.
  std::array<Address, 6> buffers;
  Address info, workspace;
  /// For the step's first buffers, arrays of each matrix's address.
  std::array<Address, 2> pointers;
  CUstream stream;
};

/// The scratch memory holds the arrays of pointers, then the workspace.
class PreparedLapack : public PreparedCall {
public:
  PreparedLapack(std::shared_ptr<SolverSession> session,
                 const LapackProblem &problem)
      : session(std::move(session)), problem(problem), choice(problem),
        strides(problem.getStrides()) {}

  Status load();
  uint64_t getScratchBytes() const override {
    return getArrayCount() * getArrayBytes() + workspaceBytes;
  }
  Result<bool> enqueue(const Problem &given,
                       std::span<const CUdeviceptr> buffers,
                       CUdeviceptr scratch, CUstream stream) const override;

protected:
  /// Starts the library, and sets `workspaceBytes`.
  virtual Status start() = 0;
  virtual Status useStream(CUstream stream, Address workspace) const = 0;
  virtual Status call(const Chunk &chunk) const = 0;

  cublasFillMode_t getTriangle() const {
    return problem.isLower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  }

  std::shared_ptr<SolverSession> session;
  LapackProblem problem;
  LapackChoice choice;
  std::vector<uint64_t> strides;
  uint64_t workspaceBytes = 0;

private:
  /// The Jacobi routines take matrices that lie end to end instead.
  size_t getArrayCount() const {
    if (!choice.isBatched || isJacobi(problem))
      return 0;
    return problem.routine == Routine::Trsm ? 2 : 1;
  }
  uint64_t getArrayBytes() const {
    return alignScratch(choice.matricesPerCall * sizeof(CUdeviceptr));
  }
};
} // namespace

Status PreparedLapack::load() {
  FUSION_TRY(start());
  return getArrayCount() ? session->loadPointerKernel() : Status();
}

Result<bool> PreparedLapack::enqueue(const Problem &given,
                                     std::span<const CUdeviceptr> buffers,
                                     CUdeviceptr scratch,
                                     CUstream stream) const {
  if (buffers.size() != strides.size())
    return makeError("the step has {} buffers, but {} needs {}", buffers.size(),
                     choice.name, strides.size());
  Chunk chunk{.workspace = {scratch + getArrayCount() * getArrayBytes()},
              .stream = stream};
  std::lock_guard lock(session->mutex);
  FUSION_TRY(useStream(stream, chunk.workspace));
  int64_t batch = std::get<LapackProblem>(given).batch;
  for (int64_t first = 0; first < batch; first += chunk.count) {
    chunk.count = std::min(choice.matricesPerCall, batch - first);
    for (size_t i = 0; i < buffers.size(); ++i)
      chunk.buffers[i] = {buffers[i] + first * strides[i]};
    chunk.info = chunk.buffers[buffers.size() - 1];
    for (size_t i = 0; i < getArrayCount(); ++i) {
      chunk.pointers[i] = {scratch + i * getArrayBytes()};
      FUSION_TRY(session->fillPointers(chunk.pointers[i].value,
                                       chunk.buffers[i].value, strides[i],
                                       chunk.count, stream));
    }
    FUSION_TRY(call(chunk));
  }
  return true;
}

//===----------------------------------------------------------------------===//
// cuBLAS
//===----------------------------------------------------------------------===//

namespace {
class PreparedCublas : public PreparedLapack {
public:
  PreparedCublas(std::shared_ptr<SolverSession> session,
                 const LapackProblem &problem, SharedLibrary file)
      : PreparedLapack(std::move(session), problem),
        library(std::move(file), problem.type) {}

private:
  Status start() override {
    // With no workspace of ours, it might allocate one inside a CUDA graph.
    workspaceBytes = uint64_t{4} << 20;
    return session->startCublas(library.getFile());
  }
  Status useStream(CUstream stream, Address workspace) const override {
    // In this order, since a new stream discards the workspace.
    FUSION_TRY(library.cublasSetStream(session->blas, stream));
    return library.cublasSetWorkspace(session->blas, workspace, workspaceBytes);
  }
  Status call(const Chunk &chunk) const override;

  Cublas library;
};
} // namespace

Status PreparedCublas::call(const Chunk &chunk) const {
  int m = problem.m, n = problem.n, k = problem.k;
  if (problem.routine == Routine::Getrf)
    return library.getrfBatched(session->blas, n, chunk.pointers[0], n,
                                chunk.buffers[2], chunk.info, chunk.count);

  // A complex one begins with the real one.
  static constexpr cuComplex singleOne = {1, 0};
  static constexpr cuDoubleComplex doubleOne = {1, 0};
  Address alpha{getPartType(problem.type) == ElementType::F32
                    ? std::bit_cast<uintptr_t>(&singleOne)
                    : std::bit_cast<uintptr_t>(&doubleOne)};
  constexpr std::array operations = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
  auto trsm = [&](const auto &function, auto... operands) {
    return function(
        session->blas,
        problem.isLeftSide ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT,
        getTriangle(), operations[static_cast<size_t>(problem.transpose)],
        problem.hasUnitDiagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, m, n,
        alpha, operands...);
  };
  if (choice.isBatched)
    return trsm(library.trsmBatched, chunk.pointers[1], k, chunk.pointers[0], m,
                chunk.count);
  return trsm(library.trsm, chunk.buffers[1], k, chunk.buffers[0], m);
}

//===----------------------------------------------------------------------===//
// cuSOLVER
//===----------------------------------------------------------------------===//

namespace {
class PreparedCusolver : public PreparedLapack {
public:
  PreparedCusolver(std::shared_ptr<SolverSession> session,
                   const LapackProblem &problem, SharedLibrary file)
      : PreparedLapack(std::move(session), problem),
        library(std::move(file), problem.type) {}

  /// syevd and gesvdj are known to break a capture; of the rest nothing is.
  bool isCapturable() const override { return false; }

  Status start() override;
  Status call(const Chunk &chunk) const override;

private:
  Status useStream(CUstream stream, Address) const override {
    return library.cusolverDnSetStream(session->solver, stream);
  }
  Status queryWorkspace(int count, int *size) const;
  cusolverEigMode_t getJob() const {
    return problem.vectors == Vectors::None ? CUSOLVER_EIG_MODE_NOVECTOR
                                            : CUSOLVER_EIG_MODE_VECTOR;
  }

  Cusolver library;
  /// In elements, for a whole chunk and for the shorter last one.
  int workSize = 0, lastWorkSize = 0;
};
} // namespace

Status PreparedCusolver::queryWorkspace(int count, int *size) const {
  cusolverDnHandle_t handle = session->solver;
  int m = problem.m, n = problem.n;
  switch (problem.routine) {
  case Routine::Potrf:
    if (choice.isBatched)
      return {};
    return library.potrfSize(handle, getTriangle(), n, nullptr, n, size);
  case Routine::Getrf:
    return library.getrfSize(handle, m, n, nullptr, m, size);
  case Routine::Geqrf:
    return library.geqrfSize(handle, m, n, nullptr, m, size);
  case Routine::Orgqr:
    return library.orgqrSize(handle, m, n, problem.k, nullptr, m, nullptr,
                             size);
  case Routine::Syevd:
    return library.syevdSize(handle, getJob(), getTriangle(), n, nullptr, n,
                             nullptr, size);
  case Routine::Syevj:
    return library.syevjBatchedSize(handle, getJob(), getTriangle(), n, nullptr,
                                    n, nullptr, size, session->syevjOptions,
                                    count);
  case Routine::Gesvd:
    return library.gesvdSize(handle, m, n, size);
  case Routine::Gesvdj:
    return library.gesvdjBatchedSize(handle, getJob(), m, n, nullptr, m,
                                     nullptr, nullptr, m, nullptr, n, size,
                                     session->gesvdjOptions, count);
  case Routine::Trsm:
    break;
  }
  return makeError("cuSOLVER has no such routine");
}

Status PreparedCusolver::start() {
  FUSION_TRY(session->startCusolver(library.getFile()));
  FUSION_TRY(queryWorkspace(choice.matricesPerCall, &workSize));
  if (int rest = problem.batch % choice.matricesPerCall)
    FUSION_TRY(queryWorkspace(rest, &lastWorkSize));
  if (std::min(workSize, lastWorkSize) < 0)
    return makeError("the matrices are too large: their workspace has more "
                     "elements than cuSOLVER counts");
  workspaceBytes =
      static_cast<uint64_t>(std::max({workSize, lastWorkSize, 1})) *
      getByteWidth(problem.type);
  return {};
}

Status PreparedCusolver::call(const Chunk &chunk) const {
  cusolverDnHandle_t handle = session->solver;
  int m = problem.m, n = problem.n;
  int size = workSize;
  if (chunk.count != choice.matricesPerCall)
    FUSION_TRY(queryWorkspace(chunk.count, &size));
  if (size > std::max(workSize, lastWorkSize))
    return makeError("it needs more workspace for {} matrices than for {}",
                     chunk.count, choice.matricesPerCall);
  Address a = chunk.buffers[0], work = chunk.workspace, info = chunk.info;
  // The pivots, tau or the spectrum, if the routine writes one.
  Address values = chunk.buffers[2];
  Address u = chunk.buffers[3], v = chunk.buffers[4];
  switch (problem.routine) {
  case Routine::Potrf:
    if (choice.isBatched)
      return library.potrfBatched(handle, getTriangle(), n, chunk.pointers[0],
                                  n, info, chunk.count);
    return library.potrf(handle, getTriangle(), n, a, n, work, size, info);
  case Routine::Getrf:
    return library.getrf(handle, m, n, a, m, work, values, info);
  case Routine::Geqrf:
    return library.geqrf(handle, m, n, a, m, values, work, size, info);
  case Routine::Orgqr:
    return library.orgqr(handle, m, n, problem.k, a, m, chunk.buffers[1], work,
                         size, info);
  case Routine::Syevd:
    return library.syevd(handle, getJob(), getTriangle(), n, a, n, values, work,
                         size, info);
  case Routine::Syevj:
    return library.syevjBatched(handle, getJob(), getTriangle(), n, a, n,
                                values, work, size, info, session->syevjOptions,
                                chunk.count);
  case Routine::Gesvd: {
    signed char job = "NSA"[static_cast<size_t>(problem.vectors)];
    if (problem.vectors == Vectors::None)
      u = v = {};
    return library.gesvd(handle, job, job, m, n, a, m, values, u, m, v, n, work,
                         size, /*rwork=*/nullptr, info);
  }
  case Routine::Gesvdj:
    return library.gesvdjBatched(handle, getJob(), m, n, a, m, values, u, m, v,
                                 n, work, size, info, session->gesvdjOptions,
                                 chunk.count);
  case Routine::Trsm:
    break;
  }
  return makeError("cuSOLVER has no such routine");
}

//===----------------------------------------------------------------------===//
// cuSOLVER's Jacobi routines
//===----------------------------------------------------------------------===//

/// The problem of one matrix, for the routine that is not Jacobi's.
static LapackProblem getOrdinary(LapackProblem problem) {
  problem.batch = 1;
  problem.routine =
      problem.routine == Routine::Syevj ? Routine::Syevd : Routine::Gesvd;
  if (problem.routine == Routine::Gesvd && problem.vectors == Vectors::Thin)
    problem.vectors = Vectors::Full;
  return problem;
}

namespace {
/// Solves each matrix that fails to converge again, with the ordinary routine.
/// That takes a copy of the matrices, after the workspace, and a wait.
class PreparedJacobi : public PreparedCusolver {
public:
  PreparedJacobi(const std::shared_ptr<SolverSession> &session,
                 const LapackProblem &problem, const SharedLibrary &file,
                 const Driver &driver)
      : PreparedCusolver(session, problem, file), driver(driver),
        ordinary(session, getOrdinary(problem), file),
        infos(choice.matricesPerCall) {}

private:
  Status start() override;
  Status call(const Chunk &chunk) const override;
  Status solveAgain(const Chunk &chunk, int index) const;
  Status takeAdjoint(CUdeviceptr matrix, CUstream stream) const;
  Status download(void *host, CUdeviceptr device, size_t bytes,
                  CUstream stream) const {
    FUSION_TRY(driver.cuMemcpyDtoHAsync(host, device, bytes, stream));
    return driver.cuStreamSynchronize(stream);
  }

  const Driver &driver;
  PreparedCusolver ordinary;
  uint64_t copyOffset = 0;
  /// The session's mutex guards these.
  mutable std::vector<int> infos;
};
} // namespace

Status PreparedJacobi::start() {
  FUSION_TRY(PreparedCusolver::start());
  FUSION_TRY(ordinary.start());
  copyOffset =
      alignScratch(std::max(workspaceBytes, ordinary.getScratchBytes()));
  workspaceBytes = copyOffset + choice.matricesPerCall * strides[0];
  return {};
}

/// `gesvd` gives V's adjoint, where `gesvdj` gives V. It has at most 32 rows.
Status PreparedJacobi::takeAdjoint(CUdeviceptr matrix, CUstream stream) const {
  size_t order = problem.n, width = getByteWidth(problem.type);
  std::vector<std::byte> given(order * order * width), adjoint(given.size());
  FUSION_TRY(download(given.data(), matrix, given.size(), stream));
  for (size_t index = 0; index < order * order; ++index) {
    std::byte *end =
        std::copy_n(&given[(index % order * order + index / order) * width],
                    width, &adjoint[index * width]);
    // The last byte holds the imaginary part's sign.
    if (isComplex(problem.type))
      end[-1] ^= std::byte{0x80};
  }
  FUSION_TRY(
      driver.cuMemcpyHtoDAsync(matrix, adjoint.data(), adjoint.size(), stream));
  return driver.cuStreamSynchronize(stream);
}

Status PreparedJacobi::solveAgain(const Chunk &chunk, int index) const {
  Chunk one = chunk;
  one.count = 1;
  for (size_t i = 0; i < strides.size(); ++i)
    one.buffers[i].value += index * strides[i];
  one.info = one.buffers[strides.size() - 1];
  FUSION_TRY(driver.cuMemcpyDtoDAsync(one.buffers[0].value,
                                      chunk.workspace.value + copyOffset +
                                          index * strides[0],
                                      strides[0], chunk.stream));
  FUSION_TRY(ordinary.call(one));
  if (problem.routine == Routine::Syevj || problem.vectors == Vectors::None)
    return {};
  return takeAdjoint(one.buffers[4].value, chunk.stream);
}

Status PreparedJacobi::call(const Chunk &chunk) const {
  FUSION_TRY(driver.cuMemcpyDtoDAsync(chunk.workspace.value + copyOffset,
                                      chunk.buffers[0].value,
                                      chunk.count * strides[0], chunk.stream));
  FUSION_TRY(PreparedCusolver::call(chunk));
  FUSION_TRY(download(infos.data(), chunk.info.value, chunk.count * sizeof(int),
                      chunk.stream));
  for (int index = 0; index < chunk.count; ++index)
    if (infos[index] > 0)
      FUSION_TRY(solveAgain(chunk, index));
  return {};
}

Preparation Libraries::prepareNew(const LapackProblem &given, uint64_t,
                                  bool isSized) {
  // Any batch runs in chunks, of many small matrices or of one large one.
  LapackProblem problem = given;
  if (isSized && std::max(problem.m, problem.n) > 128)
    problem.batch = 1;
  bool isCublas = LapackChoice(problem).isCublas;
  Result<SharedLibrary> file =
      open(isCublas ? ToolkitLibrary::Cublas : ToolkitLibrary::Cusolver);
  FUSION_TRY(file);
  if (!solvers)
    solvers = std::make_shared<SolverSession>(context);
  std::shared_ptr<PreparedLapack> call;
  if (isCublas)
    call = std::make_shared<PreparedCublas>(solvers, problem, *file);
  else if (isJacobi(problem))
    call = std::make_shared<PreparedJacobi>(solvers, problem, *file,
                                            *context->driver);
  else
    call = std::make_shared<PreparedCusolver>(solvers, problem, *file);
  FUSION_TRY(call->load());
  return call;
}
