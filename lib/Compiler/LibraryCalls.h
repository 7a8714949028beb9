// What the Plan needs to know of the ops that a library runs.

#ifndef FUSION_LIB_COMPILER_LIBRARYCALLS_H
#define FUSION_LIB_COMPILER_LIBRARYCALLS_H

#include "fusion/Analysis/Target.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Runtime/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// The call that runs an op. It reads the op's operands and writes its results,
/// in order.
struct LibraryCallInfo {
  std::string name;
  Problem problem;
  uint64_t scratchBytes = 0;
  /// The problem, in words.
  std::string description;
};

/// Nothing unless a library runs `op`.
std::optional<LibraryCallInfo> getLibraryCall(mlir::Operation *op,
                                              const Target &target);

/// On a matmul: the function that adds its bias if the library will not.
constexpr llvm::StringLiteral addBiasAttrName = "fusion.add_bias";

/// Appends those functions to the module that holds `function`. Each takes the
/// product and the bias, and writes the sum over the product.
llvm::SmallVector<mlir::func::FuncOp>
addBiasFunctions(mlir::func::FuncOp function);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_LIBRARYCALLS_H
