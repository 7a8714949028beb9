// Links a CPU's kernels into this process.

#ifndef FUSION_JIT_HOSTCODE_H
#define FUSION_JIT_HOSTCODE_H

#include "fusion/Runtime/CPU/Executable.h"

namespace fusion {

/// Fails if this CPU lacks a feature that `plan` was compiled for.
Result<cpu::Code> linkHostCode(const Plan &plan);

/// Links `plan` and loads it.
Result<cpu::Executable> loadOnCpu(Plan plan, int threads = 0);

} // namespace fusion

#endif // FUSION_JIT_HOSTCODE_H
