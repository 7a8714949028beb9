#ifndef FUSION_LIB_TRANSFORMS_FUSER_PLACEDONATIONS_H
#define FUSION_LIB_TRANSFORMS_FUSER_PLACEDONATIONS_H

#include "fusion/Target/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// Makes it safe to write each result of a fused function into the argument
/// that is donated to it. Steps are reordered so that the argument's readers
/// come first. Where that is not enough, a last kernel copies the result there.
llvm::LogicalResult placeDonations(mlir::func::FuncOp function,
                                   const Target &target);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_FUSER_PLACEDONATIONS_H
