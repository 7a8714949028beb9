// The fuser's search: which primitives share a kernel.

#ifndef FUSION_LIB_TRANSFORMS_PARTITION_H
#define FUSION_LIB_TRANSFORMS_PARTITION_H

#include "fusion/Analysis/ScheduledKernel.h"

namespace fusion {

/// A kernel that the search settled on.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a variant never throws.
struct FusedKernel {
  /// May share ops with other kernels, each of which recomputes them.
  Subgraph graph;
  ScheduledKernel kernel;
  /// Why the kernels that it exchanges values with are separate.
  llvm::SmallVector<std::string> boundaries;
};

/// The primitives that are cheaper to recompute than to store, so that every
/// kernel that needs one gets a copy: views, splats, iotas and widening casts.
llvm::DenseSet<mlir::Operation *> findFreeOps(mlir::Block &block);

/// Divides the primitives of `block` into kernels. Whatever other ops read must
/// not be stored by one of the `free` ops. Without `search`, each of the others
/// gets a kernel.
llvm::FailureOr<std::vector<FusedKernel>>
partition(mlir::Block &block, llvm::DenseSet<mlir::Operation *> free,
          const Target &target, bool search);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_PARTITION_H
