#ifndef FUSION_LIB_CODEGEN_CPU_LOOPNEST_H
#define FUSION_LIB_CODEGEN_CPU_LOOPNEST_H

#include "../Evaluator.h"
#include "fusion/Schedule/CpuSchedule.h"

namespace fusion::cpu {

/// What a kernel learns only when it runs, so that batch sizes share its code.
struct Share {
  mlir::Value rows, blockRows;
  /// This thread's blocks.
  mlir::Value firstBlock, endBlock;
};

/// Builds the loops that `CpuSchedule` describes.
void buildLoopNest(Emitter &e, const KernelForm &form,
                   const CpuSchedule &schedule, const Buffers &buffers,
                   Share share);

} // namespace fusion::cpu

#endif // FUSION_LIB_CODEGEN_CPU_LOOPNEST_H
