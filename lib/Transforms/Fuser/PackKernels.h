#ifndef FUSION_LIB_TRANSFORMS_FUSER_PACKKERNELS_H
#define FUSION_LIB_TRANSFORMS_FUSER_PACKKERNELS_H

#include "fusion/Target/GpuTarget.h"
#include "mlir/IR/Block.h"

namespace fusion {

/// Makes small, independent kernels of `block` parts of one launch.
llvm::LogicalResult packKernels(mlir::Block &block, GpuTarget target);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_FUSER_PACKKERNELS_H
