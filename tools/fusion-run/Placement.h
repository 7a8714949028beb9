// Where a run takes place, and what it is compiled for.

#ifndef FUSION_TOOLS_FUSION_RUN_PLACEMENT_H
#define FUSION_TOOLS_FUSION_RUN_PLACEMENT_H

#include "Console.h"
#include "Options.h"

#include "fusion/Runtime/Package.h"

namespace fusion::run {

struct Placement {
  /// Never `Auto`.
  DeviceKind kind;
  Target target;
  /// Null for the reference interpreter, and perhaps under --plan-only.
  DevicePtr device;

  /// As in "cuda (NVIDIA H100, sm_90, 132 SMs)".
  std::string describe() const;

  /// The Plan that runs here, of the package that this was chosen for.
  Result<const Plan *> selectPlan(const Package &package) const;
};

/// `options` as if they named the target that a program has been compiled for,
/// unless they name another.
Options adoptTarget(Options options, const Target &target);

/// Where no flag says otherwise, a package runs on a real GPU, or else on the
/// CPU, as far as it has code for them. Failing both, its first GPU is
/// simulated.
Result<Placement> choosePlacement(const Options &options, Console &console,
                                  const Package *package = nullptr);

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_PLACEMENT_H
