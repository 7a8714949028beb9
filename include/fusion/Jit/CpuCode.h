// Links a CPU's kernels into this process.

#ifndef FUSION_JIT_CPUCODE_H
#define FUSION_JIT_CPUCODE_H

#include "fusion/Runtime/Package.h"

namespace fusion {

/// Sets `plan.cpuCode`, unless the Plan is for a GPU. Fails if this CPU lacks
/// a feature that it was compiled for.
Status linkCpuCode(Plan &plan);

/// The Plan of `package` that makes the most of this CPU.
Result<const Plan *> selectCpuPlan(const Package &package);

} // namespace fusion

#endif // FUSION_JIT_CPUCODE_H
