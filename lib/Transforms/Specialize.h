// What the passes that follow calls share with specialization.

#ifndef FUSION_LIB_TRANSFORMS_SPECIALIZE_H
#define FUSION_LIB_TRANSFORMS_SPECIALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// A temporary copy of `function`, beside it, specialized for `arguments`.
llvm::FailureOr<mlir::OwningOpRef<mlir::func::FuncOp>>
cloneSpecialized(mlir::func::FuncOp function, mlir::ValueRange arguments);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SPECIALIZE_H
