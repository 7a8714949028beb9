// Where a run takes place, and what it is compiled for.

#ifndef FUSION_TOOLS_FUSION_RUN_PLACEMENT_H
#define FUSION_TOOLS_FUSION_RUN_PLACEMENT_H

#include "Console.h"
#include "Options.h"

namespace fusion::run {

struct Placement {
  /// Never `Auto`.
  DeviceKind kind;
  Target target;
  /// Null for the reference interpreter, and perhaps under --plan-only.
  DevicePtr device;

  /// As in "cuda (NVIDIA H100, sm_90, 132 SMs)".
  std::string describe() const;
};

/// `packaged` is a package's first target, which is simulated or planned for if
/// there is no real GPU, and no flag says which.
Result<Placement> choosePlacement(const Options &options, Console &console,
                                  std::optional<GpuTarget> packaged = {});

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_PLACEMENT_H
