#ifndef FUSION_LIB_CODEGEN_CUDA_LOOPNEST_H
#define FUSION_LIB_CODEGEN_CUDA_LOOPNEST_H

#include "../Evaluator.h"
#include "ThreadBlock.h"

namespace fusion {

/// What a part of a launch learns at run time, so that tensors with other
/// numbers of rows can share its code.
struct GridPosition {
  /// This block's index among the part's, and their number.
  mlir::Value block, blocks;
  mlir::Value rows;
};

/// Emits the loops that `GpuSchedule` describes.
void buildLoopNest(Emitter &e, ThreadBlock &block, const KernelForm &form,
                   const GpuSchedule &schedule, const Buffers &buffers,
                   GridPosition grid);

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_LOOPNEST_H
