// Turns the kernels that the search finds into `fusion.kernel` ops.

#ifndef FUSION_LIB_TRANSFORMS_FUSER_OUTLINE_H
#define FUSION_LIB_TRANSFORMS_FUSER_OUTLINE_H

#include "Partition.h"

namespace fusion {

/// Replaces the primitives of `kernels`. An ordinary `reduce` follows each
/// partial result, to finish it.
void outlineKernels(mlir::Block &block,
                    llvm::MutableArrayRef<FusedKernel> kernels);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_FUSER_OUTLINE_H
