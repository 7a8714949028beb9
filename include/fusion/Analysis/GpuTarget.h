#ifndef FUSION_ANALYSIS_GPUTARGET_H
#define FUSION_ANALYSIS_GPUTARGET_H

#include "fusion/Support/Result.h"

#include <string_view>

namespace fusion {

/// What schedules need to know of a GPU.
struct GpuTarget {
  /// The compute capability, as in 90 for sm_90.
  int architecture = 90;
  /// 0 stands for the architecture's usual count.
  int smCount = 0;

  int getSmCount() const;
  /// What one block may have, if its launch asks.
  int64_t getSharedBytes() const;
  bool hasFp8() const { return architecture >= 89; }
};

/// What to compile for, for a GPU of `capability`: the newest architecture that
/// it runs, be that through PTX.
Result<GpuTarget> findGpuTarget(int capability, int smCount);

/// The compute capability that a name such as "sm_90" stands for.
Result<int> parseArchitecture(std::string_view name);

/// The target that a pass's options describe.
Result<GpuTarget> parseGpuTarget(std::string_view architecture, int smCount);

} // namespace fusion

#endif // FUSION_ANALYSIS_GPUTARGET_H
