// Links a CPU's kernels into this process.

#ifndef FUSION_JIT_HOSTCODE_H
#define FUSION_JIT_HOSTCODE_H

#include "fusion/Runtime/Plan.h"

namespace fusion {

/// Sets `plan.hostCode`, unless the Plan is for a GPU. Fails if this CPU lacks
/// a feature that it was compiled for.
Status linkHostCode(Plan &plan);

} // namespace fusion

#endif // FUSION_JIT_HOSTCODE_H
