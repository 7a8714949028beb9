#ifndef FUSION_ANALYSIS_GPUTARGET
#define FUSION_ANALYSIS_GPUTARGET

include "mlir/Pass/PassBase.td"

// The options of a pass that calls `parseTarget`.
defvar Fusion_GpuTargetOptions = [
  Option<"arch", "arch", "std::string", [{"sm_90"}],
         "The GPU architecture, or native, avx512 or avx2 for a CPU">,
  Option<"smCount", "sms", "int", "0",
         "The number of multiprocessors; 0 for the architecture's usual one">
];

#endif // FUSION_ANALYSIS_GPUTARGET
