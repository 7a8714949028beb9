#ifndef FUSION_LIB_TRANSFORMS_INLINE_H
#define FUSION_LIB_TRANSFORMS_INLINE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// Checks `function` and all that it calls, then replaces its calls with their
/// callees' ops. Unlike upstream's inliner, this folds nothing.
llvm::LogicalResult inlineCalls(mlir::func::FuncOp function);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_INLINE_H
