#ifndef FUSION_TARGET_OPTIONS
#define FUSION_TARGET_OPTIONS

include "mlir/Pass/PassBase.td"

// The options of a pass that calls `resolveTarget`.
defvar Fusion_TargetOptions = [
  Option<"arch", "arch", "std::string", [{""}],
         "The GPU architecture, or native, avx512 or avx2 for a CPU, if the "
         "module has no fusion.target">,
  Option<"smCount", "sms", "int", "0",
         "The number of multiprocessors; 0 for the architecture's usual one">
];

#endif // FUSION_TARGET_OPTIONS
