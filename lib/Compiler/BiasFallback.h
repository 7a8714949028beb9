// cuBLASLt may turn a bias down. Then a kernel repeats the bias over the
// result, and the call adds its product to that, which also rounds once.

#ifndef FUSION_LIB_COMPILER_BIASFALLBACK_H
#define FUSION_LIB_COMPILER_BIASFALLBACK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// On a matmul: the function that repeats its bias.
constexpr llvm::StringLiteral repeatBiasAttrName = "fusion.repeat_bias";

/// Appends those functions to the module that holds `function`.
llvm::SmallVector<mlir::func::FuncOp>
addBiasFunctions(mlir::func::FuncOp function);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_BIASFALLBACK_H
