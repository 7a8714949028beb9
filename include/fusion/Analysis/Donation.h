// Results that take the place of donated arguments, or of operands.

#ifndef FUSION_ANALYSIS_DONATION_H
#define FUSION_ANALYSIS_DONATION_H

#include "fusion/Analysis/ScheduledKernel.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// For each of `function`'s results, the argument donated to it, or null.
llvm::SmallVector<mlir::BlockArgument> getDonors(mlir::func::FuncOp function);

/// The operand that `op` writes its first result over, or null.
mlir::OpOperand *getOverwritten(mlir::Operation *op);

/// The first tensor in the buffer that holds `value`: its storage, or the one
/// that library calls overwrite to make it.
mlir::Value getFirstOccupant(mlir::Value value);

/// The tensor within a kernel that becomes its `result`.
mlir::Value getYielded(mlir::OpResult result);

/// Whether `kernel` may write `result` over `donor`: each element is read, if
/// at all, by the thread that writes it, and before it does.
bool canOverwrite(const ScheduledKernel &kernel, mlir::Value result,
                  mlir::Value donor);

} // namespace fusion

#endif // FUSION_ANALYSIS_DONATION_H
