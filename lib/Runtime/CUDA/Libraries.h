// Turns a Plan's library problems into calls that are ready to enqueue.

#ifndef FUSION_LIB_RUNTIME_CUDA_LIBRARIES_H
#define FUSION_LIB_RUNTIME_CUDA_LIBRARIES_H

#include "Driver.h"

#include "fusion/Runtime/CUDA/Toolkit.h"
#include "fusion/Runtime/Plan.h"

#include <map>

namespace fusion::cuda {

struct CublasLtSession;
class SolverSession;

/// All that can be settled about a problem before its data is known. Many
/// threads may enqueue it at once.
class PreparedCall {
public:
  virtual ~PreparedCall() = default;
  /// `buffers` are the step's reads, then its writes. `problem` is the one that
  /// was prepared, but for any sizes that depend on the call. Returns false,
  /// and does nothing, if the library has no way to solve it at those.
  virtual Result<bool> enqueue(const Problem &problem,
                               std::span<const CUdeviceptr> buffers,
                               CUdeviceptr scratch, CUstream stream) const = 0;
  /// The scratch memory that the library asks for, if that is its choice.
  virtual uint64_t getScratchBytes() const { return 0; }
  /// Whether a CUDA graph is known to capture what `enqueue` does.
  virtual bool isCapturable() const { return true; }
};

/// Null if the library has no way to solve the problem.
using Preparation = Result<std::shared_ptr<const PreparedCall>>;

/// Loads each library when a problem first needs it. The context must be
/// current.
class Libraries {
public:
  explicit Libraries(std::shared_ptr<const Context> context)
      : context(std::move(context)) {}

  /// Equal problems share one preparation.
  Preparation prepare(const LibraryCall &call, uint64_t scratchBytes);

private:
  /// There is one overload for each kind of `Problem`.
  Preparation prepareNew(const Matmul &matmul, uint64_t scratchBytes,
                         bool isSized);
  Preparation prepareNew(const LapackProblem &problem, uint64_t scratchBytes,
                         bool isSized);

  /// The simulator stands in for every library.
  Result<SharedLibrary> open(ToolkitLibrary library) const;

  std::shared_ptr<const Context> context;
  std::shared_ptr<const CublasLtSession> cublasLt;
  std::shared_ptr<SolverSession> solvers;
  std::map<std::tuple<Problem, uint64_t, bool>, Preparation> prepared;
};

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_LIBRARIES_H
