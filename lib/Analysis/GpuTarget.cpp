#include "fusion/Analysis/GpuTarget.h"

using namespace fusion;

namespace {
struct Architecture {
  int capability;
  int smCount;
  int sharedKibibytes;
};
} // namespace

/// With the multiprocessors of an A100, L40S, H100 SXM, B200 and RTX 5090, for
/// those architectures and the ones that follow each.
static constexpr Architecture architectures[] = {
    {80, 108, 163},  {86, 108, 99},  {87, 108, 163},  {88, 108, 99},
    {89, 142, 99},   {90, 132, 227}, {100, 148, 227}, {103, 148, 227},
    {110, 148, 227}, {120, 170, 99}, {121, 170, 99}};

static const Architecture &findNewest(int capability) {
  const Architecture *newest = architectures;
  for (const Architecture &known : architectures)
    if (known.capability <= capability)
      newest = &known;
  return *newest;
}

int GpuTarget::getSmCount() const {
  return smCount > 0 ? smCount : findNewest(architecture).smCount;
}

int64_t GpuTarget::getSharedBytes() const {
  return int64_t{1024} * findNewest(architecture).sharedKibibytes;
}

Result<GpuTarget> fusion::findGpuTarget(int capability, int smCount) {
  int newest = findNewest(capability).capability;
  if (newest > capability)
    return makeError("the GPU is sm_{}, but Fusion needs sm_{} or later",
                     capability, newest);
  return GpuTarget{newest, smCount};
}

Result<int> fusion::parseArchitecture(std::string_view name) {
  for (const Architecture &known : architectures)
    if (name == fmt::format("sm_{}", known.capability))
      return known.capability;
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
