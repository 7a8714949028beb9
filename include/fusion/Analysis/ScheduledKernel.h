// The cheapest way to run a subgraph as one kernel, on any device.

#ifndef FUSION_ANALYSIS_SCHEDULEDKERNEL_H
#define FUSION_ANALYSIS_SCHEDULEDKERNEL_H

#include "fusion/Analysis/CpuSchedule.h"
#include "fusion/Analysis/GpuSchedule.h"

namespace fusion {

/// A subgraph's form, its schedule and their cost.
// NOLINTNEXTLINE(bugprone-exception-escape): no schedule throws when moved.
struct ScheduledKernel {
  /// The cheapest way to run `graph` that `accept`, if given, agrees to.
  static Result<ScheduledKernel>
  choose(const Subgraph &graph, const Target &target,
         llvm::function_ref<bool(const ScheduledKernel &)> accept = nullptr);
  /// The cheapest way to run one part of a `fusion.kernel` that leaves as many
  /// partial results as the part's types say.
  static Result<ScheduledKernel> forPart(mlir::Region &part,
                                         const Target &target);

  /// How many blocks write a result of `partial`.
  int64_t getPartialCount(const Partial &partial) const;
  /// Whether a store, or a load, passes through a tile.
  bool isStaged(bool isStore, uint32_t id) const;

  KernelForm form;
  std::variant<GpuSchedule, CpuSchedule> schedule;
  /// The bytes of the sectors that it moves, and of those that finishing its
  /// partial results will.
  double traffic = 0;
  /// The instructions that its arithmetic takes, over all elements.
  double work = 0;
};

} // namespace fusion

#endif // FUSION_ANALYSIS_SCHEDULEDKERNEL_H
