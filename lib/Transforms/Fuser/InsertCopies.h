#ifndef FUSION_LIB_TRANSFORMS_FUSER_INSERTCOPIES_H
#define FUSION_LIB_TRANSFORMS_FUSER_INSERTCOPIES_H

#include "mlir/IR/Block.h"

namespace fusion {

/// Gives each result a buffer of its own that a step fills, likewise each
/// operand that a library overwrites, and a buffer to whatever else is read
/// outside the kernels to be.
void insertCopies(mlir::Block &block);

/// Where `returned` comes of scatters into `donor` itself, the operand of the
/// first. Otherwise null.
mlir::OpOperand *findUpdateInPlace(mlir::Value returned, mlir::Value donor);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_FUSER_INSERTCOPIES_H
