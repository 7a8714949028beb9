// Running and timing an Executable on tensors that own their host memory. No
// argument is written.

#ifndef FUSION_RUNTIME_HOSTCALLS_H
#define FUSION_RUNTIME_HOSTCALLS_H

#include "fusion/Runtime/Executable.h"

namespace fusion {

/// How a call's steps reach the stream.
enum class Submission { Steps, Graph };

/// Each step has finished when `afterStep` hears of it. A graph tells it
/// nothing.
Result<std::vector<Tensor>>
runOnTensors(const Executable &executable, std::span<const Tensor> arguments,
             Submission submission = Submission::Steps,
             const StepObserver &afterStep = {});

/// The median time of a call in milliseconds. On a GPU, calls take turns among
/// copies of their tensors, to keep those out of the L2 cache.
Result<double> measureMedianMs(const Executable &executable,
                               std::span<const Tensor> arguments,
                               Submission submission = Submission::Steps);

} // namespace fusion

#endif // FUSION_RUNTIME_HOSTCALLS_H
