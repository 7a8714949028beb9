// Which of a module's functions are its entries, and which they need.

#ifndef FUSION_LIB_TRANSFORMS_ENTRIES_H
#define FUSION_LIB_TRANSFORMS_ENTRIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

llvm::SmallVector<mlir::func::FuncOp> getPublicFunctions(mlir::ModuleOp module);

/// Erases the functions that none of `roots` reaches.
void eraseUnreachable(mlir::ModuleOp module,
                      llvm::ArrayRef<mlir::func::FuncOp> roots);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_ENTRIES_H
