// Links a CPU's kernels into this process.

#ifndef FUSION_JIT_HOSTCODE_H
#define FUSION_JIT_HOSTCODE_H

#include "fusion/Runtime/Package.h"

namespace fusion {

/// Sets `plan.hostCode`, unless the Plan is for a GPU. Fails if this CPU lacks
/// a feature that it was compiled for.
Status linkHostCode(Plan &plan);

/// The Plan of `package` that makes the most of this CPU.
Result<const Plan *> selectHostPlan(const Package &package);

} // namespace fusion

#endif // FUSION_JIT_HOSTCODE_H
