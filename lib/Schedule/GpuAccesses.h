// A kernel's loads and stores, and the ways in which a GPU can make them.

#ifndef FUSION_LIB_SCHEDULE_GPUACCESSES_H
#define FUSION_LIB_SCHEDULE_GPUACCESSES_H

#include "fusion/Schedule/GpuSchedule.h"

namespace fusion {

/// A load or a store of each element.
struct GpuAccess {
  bool isStore;
  /// Which of the form's stores or nodes this is.
  uint32_t id;
  const IndexExpr *offset;
  mlir::Type element;
  int64_t size;
  /// The passes that it takes part in.
  PassMask passes;
  bool isIndirect;
  /// Whether it is contiguous along rows, and a tile could transpose it.
  bool isTransposable;
};

llvm::SmallVector<GpuAccess> getGpuAccesses(const KernelForm &form);

/// The most lanes, up to `limit`, with which every access is one aligned
/// vector.
int64_t getMostLanes(const KernelForm &form, bool transposes, int64_t limit);

/// The accesses that pass through shared memory, given how `s` covers the
/// columns and the rows of a tile.
llvm::SmallVector<StagedAccess, 1> stageAccesses(const KernelForm &form,
                                                 const GpuSchedule &s);

} // namespace fusion

#endif // FUSION_LIB_SCHEDULE_GPUACCESSES_H
