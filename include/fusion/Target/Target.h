// The devices that programs are compiled for.

#ifndef FUSION_TARGET_TARGET_H
#define FUSION_TARGET_TARGET_H

#include "fusion/Target/GpuTarget.h"

#include <variant>

namespace fusion {

/// What schedules and LLVM need to know of a CPU. The number of cores is no
/// part of it, so results cannot depend on that.
struct CpuTarget {
  /// The CPU that this runs on.
  static CpuTarget getNative();
  /// That of one core.
  Speed getSpeed() const;

  /// The name that `parseTarget` takes.
  std::string architecture;
  /// As LLVM spells them: the processor to tune for, and the features that the
  /// code may use.
  std::string processor;
  std::string features;
  int vectorBytes = 16;
  /// The narrowest element that loads and stores can mask; 0 if none.
  int maskedBytes = 0;
  /// Whether one instruction adds two products of bf16 to an f32.
  bool hasBf16Pairs = false;
  /// And four products of bytes to an i32.
  bool hasByteQuads = false;
  /// Whether it has AMX, which only oneDNN uses.
  bool hasBf16Tiles = false;
};

using Target = std::variant<GpuTarget, CpuTarget>;

/// The target with a GPU's architecture such as "sm_90", or "native", "avx512"
/// or "avx2" for a CPU.
Result<Target> parseTarget(std::string_view architecture, int smCount = 0);

Result<CpuTarget> parseCpuTarget(std::string_view architecture);

/// The name that `parseTarget` takes.
std::string getArchitectureName(const Target &target);

Speed getSpeed(const Target &target);

} // namespace fusion

#endif // FUSION_TARGET_TARGET_H
