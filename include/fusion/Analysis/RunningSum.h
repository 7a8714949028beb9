#ifndef FUSION_ANALYSIS_RUNNINGSUM_H
#define FUSION_ANALYSIS_RUNNINGSUM_H

#include "fusion/Analysis/KernelForm.h"

namespace fusion {

/// A row's `sum` of `2^((x - maximum) * c)`, as in a softmax. It can be taken
/// in the pass that finds the maximum: against the largest `x` so far, and
/// scaled down each time that grows.
struct RunningSum {
  /// One that is all that its pass does, so that the pass can go.
  static std::optional<RunningSum> find(const KernelForm &form);

  NodeId x, maximum, sum;
};

} // namespace fusion

#endif // FUSION_ANALYSIS_RUNNINGSUM_H
