#include "fusion/Analysis/GpuTarget.h"

using namespace fusion;

namespace {
struct Architecture {
  int capability;
  int smCount;
};
} // namespace

/// With the multiprocessors of an A100, L40S, H100 SXM, B200 and RTX 5090.
static constexpr Architecture architectures[] = {
    {80, 108}, {89, 142}, {90, 132}, {100, 148}, {120, 170}};

int GpuTarget::getSmCount() const {
  if (smCount > 0)
    return smCount;
  int usual = architectures[0].smCount;
  for (const Architecture &known : architectures)
    if (known.capability <= architecture)
      usual = known.smCount;
  return usual;
}

int64_t GpuTarget::getSharedBytes() const {
  bool isLarge = architecture == 90 || architecture == 100;
  return int64_t{1024} * (isLarge ? 227 : architecture == 80 ? 163 : 99);
}

Result<int> fusion::parseArchitecture(std::string_view name) {
  // Those that the table lacks are scheduled as the one before them.
  for (int capability : {80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121})
    if (name == fmt::format("sm_{}", capability))
      return capability;
  return makeError("unknown architecture '{}'; needs one such as sm_80, sm_89, "
                   "sm_90, sm_100 or sm_120",
                   name);
}

Result<GpuTarget> fusion::parseGpuTarget(std::string_view architecture,
                                         int smCount) {
  Result<int> capability = parseArchitecture(architecture);
  FUSION_TRY(capability);
  if (smCount < 0 || smCount > 65536)
    return makeError("the SM count is {}, but must be from 0 to 65536",
                     smCount);
  return GpuTarget{*capability, smCount};
}
