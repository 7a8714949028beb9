#ifndef FUSION_LIB_CODEGEN_CUDA_WIDENARITHMETIC_H
#define FUSION_LIB_CODEGEN_CUDA_WIDENARITHMETIC_H

#include "mlir/IR/Operation.h"

namespace fusion {

/// Rewrites the ops on narrow types that a GPU has no instruction for: their
/// operands are widened to 32 bits, and their results rounded back.
void widenArithmetic(mlir::Operation *root);

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_WIDENARITHMETIC_H
