// What a run did, and its JSON form.

#ifndef FUSION_TOOLS_FUSION_RUN_REPORT_H
#define FUSION_TOOLS_FUSION_RUN_REPORT_H

#include "Options.h"

#include "fusion/Compiler/Compiler.h"

namespace fusion::run {

struct Report {
  DeviceKind device = DeviceKind::Auto;
  Target target;
  /// The most that a step may use, on the CPU.
  int threads = 0;
  /// Empty for the reference interpreter.
  Compilation compilation;
  double compileMs = 0;
  int nvrtcCompilations = 0;
  int llvmCompilations = 0;
  std::optional<double> medianMs;
  /// One for each step, once the simulator has run them.
  std::vector<FusionSimCounters> counters;
};

std::string formatJson(const Report &report);

} // namespace fusion::run

#endif // FUSION_TOOLS_FUSION_RUN_REPORT_H
