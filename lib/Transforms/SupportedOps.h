// What a program may hold, beyond what its ops' own verifiers check.

#ifndef FUSION_LIB_TRANSFORMS_SUPPORTEDOPS_H
#define FUSION_LIB_TRANSFORMS_SUPPORTEDOPS_H

#include "fusion/Transforms/Passes.h"

namespace fusion {

/// As `verifySupported`, and checks that `function` has no call and no plain
/// `?`.
llvm::LogicalResult verifySpecialized(mlir::func::FuncOp function);

/// Checks that `value` has sizes, within the limits.
llvm::LogicalResult verifySizes(mlir::Value value);

/// Starts an error about `argument`, at its location, that ends in "but ".
mlir::InFlightDiagnostic emitArgumentError(mlir::BlockArgument argument);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SUPPORTEDOPS_H
