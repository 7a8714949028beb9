// Targets in the IR.

#ifndef FUSION_DIALECT_ATTRIBUTES_H
#define FUSION_DIALECT_ATTRIBUTES_H

#include "fusion/Dialect/Ops.h"
#include "fusion/Target/Target.h"

namespace fusion {

/// The `fusion.target` of `op` or of an op around it.
std::optional<Target> findTarget(mlir::Operation *op);

void attachTarget(mlir::Operation *op, const Target &target);

/// The target for a pass on `op`: the one that it has, or else the one that the
/// pass's options name, or else `fallback`. Emits an error if they disagree.
llvm::FailureOr<Target> resolveTarget(mlir::Operation *op,
                                      llvm::StringRef architecture, int smCount,
                                      llvm::StringRef fallback = "sm_90");

} // namespace fusion

#endif // FUSION_DIALECT_ATTRIBUTES_H
