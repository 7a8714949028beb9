// What a run did, and its JSON form.

#ifndef FUSION_TOOLS_FUSION_RUN_REPORT_H
#define FUSION_TOOLS_FUSION_RUN_REPORT_H

#include "Options.h"

#include "fusion/Compiler/Compiler.h"

namespace fusion::run {

/// What the simulator counted in one step.
struct StepCounts {
  FusionSimCounters total;
  /// For each of a kernel's reads, and then its writes.
  std::vector<FusionSimSectors> sectors;
};

struct Report {
  DeviceKind device = DeviceKind::Auto;
  Target target;
  /// The most that a step may use, on the CPU.
  int threads = 0;
  /// Empty for the reference interpreter.
  Compilation compilation;
  double compileMs = 0;
  int nvrtcCompilations = 0;
  double nvrtcMs = 0;
  int llvmCompilations = 0;
  std::optional<double> medianMs;
  /// One for each step, once the simulator has run them.
  std::vector<StepCounts> counters;
};

std::string formatJson(const Report &report);

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_REPORT_H
