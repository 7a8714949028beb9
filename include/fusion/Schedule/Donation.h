// Results that take the place of donated arguments, or of operands.

#ifndef FUSION_SCHEDULE_DONATION_H
#define FUSION_SCHEDULE_DONATION_H

#include "fusion/Schedule/ScheduledKernel.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// For each of `function`'s results, the argument donated to it, or null.
llvm::SmallVector<mlir::BlockArgument> getDonors(mlir::func::FuncOp function);

/// The operand that `op` writes its first result over, or null.
mlir::OpOperand *getOverwritten(mlir::Operation *op);

/// The first tensor in the buffer that holds `value`: its storage, or the one
/// that scatters or library calls overwrite to make it.
mlir::Value getFirstOccupant(mlir::Value value);

/// The tensor within a kernel that becomes its `result`.
mlir::Value getYielded(mlir::OpResult result);

/// Whether the kernel with these `parts` may write its `result` over `donor`:
/// each element is read, if at all, by the thread that writes it, and before it
/// does.
bool canOverwrite(llvm::ArrayRef<ScheduledKernel> parts, mlir::OpResult result,
                  mlir::Value donor);

/// Emits an error unless that holds for each result of `op` that has a donor.
llvm::LogicalResult verifyDonations(KernelOp op,
                                    llvm::ArrayRef<ScheduledKernel> parts);

/// The argument whose buffer `result` is written to, or null.
mlir::BlockArgument getDonor(mlir::OpResult result);

} // namespace fusion

#endif // FUSION_SCHEDULE_DONATION_H
