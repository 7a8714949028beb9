// The devices that programs are compiled for.

#ifndef FUSION_ANALYSIS_TARGET_H
#define FUSION_ANALYSIS_TARGET_H

#include "fusion/Analysis/GpuTarget.h"

#include <variant>

namespace fusion {

/// What schedules and LLVM need to know of a CPU. The number of cores is no
/// part of it, so results cannot depend on that.
struct CpuTarget {
  static CpuTarget getHost();

  /// The name that `parseTarget` takes.
  std::string architecture;
  /// As LLVM spells them: the processor to tune for, and the features that the
  /// code may use.
  std::string processor;
  std::string features;
  int vectorBytes = 16;
  /// The narrowest element that loads and stores can mask; 0 if none.
  int maskedBytes = 0;
};

using Target = std::variant<GpuTarget, CpuTarget>;

/// The target that a pass's options describe: a GPU's architecture such as
/// "sm_90", or "native", "avx512" or "avx2" for a CPU.
Result<Target> parseTarget(std::string_view architecture, int smCount = 0);

/// The same, for a pass that serves only CPUs.
Result<CpuTarget> parseCpuTarget(std::string_view architecture);

/// The name that `parseTarget` takes.
std::string getArchitectureName(const Target &target);

} // namespace fusion

#endif // FUSION_ANALYSIS_TARGET_H
