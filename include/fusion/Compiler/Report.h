// The report on a Plan and its run. docs/fusion-run.md has its keys.

#ifndef FUSION_COMPILER_REPORT_H
#define FUSION_COMPILER_REPORT_H

#include "fusion/Runtime/Device.h"

namespace fusion {

/// As in "sim".
std::string_view toString(Device::Kind kind);

/// What the report tells beside the Plan.
struct RunFacts {
  std::string device;
  /// Empty for the reference interpreter.
  std::string architecture;
  /// The most that a step may use on the CPU, and otherwise 0.
  int threads = 0;
  /// For a program with ranges: how many variants it has, and which one ran.
  size_t variants = 0, variant = 0;
  std::optional<double> medianMs;
  /// One for each step, once the simulator has run them.
  std::vector<StepCounts> counts;
};

/// As JSON.
std::string formatReport(const Plan &plan, const RunFacts &facts);

/// The sum of the steps' estimates, if each has one.
std::optional<double> getEstimatedSeconds(const Plan &plan);

} // namespace fusion

#endif // FUSION_COMPILER_REPORT_H
