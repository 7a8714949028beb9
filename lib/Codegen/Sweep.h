#ifndef FUSION_LIB_CODEGEN_SWEEP_H
#define FUSION_LIB_CODEGEN_SWEEP_H

#include "Emitter.h"
#include "fusion/Schedule/SweepSchedule.h"

namespace fusion {

/// A thread's share of a sweep.
struct SweepPosition {
  mlir::Value slot;
  /// Which of the line's owners it is, if there are several.
  mlir::Value owner;
  /// Which of the slot's lanes exist. Null if all do.
  mlir::Value laneMask;
};

/// Builds the loop over a slot's turns. `buffers` are those of `op`'s operands
/// and result.
void buildSweep(Emitter &e, SweepOpInterface op, const SweepSchedule &schedule,
                mlir::ValueRange buffers, SweepPosition at);

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_SWEEP_H
