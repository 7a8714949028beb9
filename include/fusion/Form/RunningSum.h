#ifndef FUSION_FORM_RUNNINGSUM_H
#define FUSION_FORM_RUNNINGSUM_H

#include "fusion/Form/KernelForm.h"

namespace fusion {

/// A row's `sum` of `2^((x - maximum) * c)`, as in a softmax. It can be taken
/// in the pass that finds the maximum: against the largest `x` so far, and
/// scaled down each time that grows.
struct RunningSum {
  /// One that is all that its pass does, so that the pass can go.
  static std::optional<RunningSum> find(const KernelForm &form);
  /// The passes of `form`, with the sum's folded into the maximum's.
  std::vector<RowPass> fold(const KernelForm &form) const;

  NodeId x, maximum, sum;
};

} // namespace fusion

#endif // FUSION_FORM_RUNNINGSUM_H
