// How a device shares out a scatter or a running sum.
//
// A thread takes one line along the op's axis, or on a CPU a vector of adjacent
// ones, and takes that line's turns in order. So no two threads write one
// element, and the bits depend on nothing here.

#ifndef FUSION_SCHEDULE_SWEEPSCHEDULE_H
#define FUSION_SCHEDULE_SWEEPSCHEDULE_H

#include "fusion/Dialect/Ops.h"
#include "fusion/Schedule/Cost.h"
#include "fusion/Target/Target.h"

namespace fusion {

struct SweepSchedule {
  SweepSchedule(SweepOpInterface op, const Target &target);

  /// The slots of one position of the outer axes, and of them all.
  Size getInnerSlots() const { return inner.ceilDiv(lanes); }
  Size getSlots() const { return outer * getInnerSlots(); }
  std::string describe() const;

  /// The first operand is [outer, length, inner].
  Size outer, length, inner;
  /// The updates, or the elements, of each line.
  Size turns;
  int64_t lanes = 1;
  /// Where a GPU has few lines to scatter into, so many blocks share each. They
  /// all read its indices, and each owns some of its places.
  int64_t owners = 1;
  Size blocks, threads;
  /// What it reads and writes.
  Size bytes;
  Cost cost;
};

} // namespace fusion

#endif // FUSION_SCHEDULE_SWEEPSCHEDULE_H
