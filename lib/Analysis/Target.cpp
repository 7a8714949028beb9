#include "fusion/Analysis/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

using namespace fusion;

static constexpr std::string_view avx2Features =
    "+avx,+avx2,+bmi,+bmi2,+f16c,+fma";
static constexpr std::string_view avx512Features =
    "+avx512bw,+avx512dq,+avx512f,+avx512vl";

static CpuTarget describe(std::string_view architecture,
                          std::string_view processor, std::string features) {
  CpuTarget target{std::string(architecture), std::string(processor),
                   std::move(features)};
  auto has = [&](llvm::StringRef feature) {
    return llvm::is_contained(llvm::split(target.features, ','), feature);
  };
  if (has("+avx512bw")) {
    target.vectorBytes = 64;
    target.maskedBytes = 1;
  } else if (has("+avx2")) {
    target.vectorBytes = 32;
    target.maskedBytes = 4;
  }
  return target;
}

CpuTarget CpuTarget::getHost() {
  static const CpuTarget host = [] {
    // A virtual machine may lack some of its processor's features.
    std::vector<std::string> features;
    for (const auto &[name, isPresent] : llvm::sys::getHostCPUFeatures())
      features.push_back(((isPresent ? "+" : "-") + name).str());
    llvm::sort(features);
    return describe("native", llvm::sys::getHostCPUName(),
                    llvm::join(features, ","));
  }();
  return host;
}

Result<CpuTarget> fusion::parseCpuTarget(std::string_view architecture) {
  if (architecture == "native")
    return CpuTarget::getHost();
  if (architecture == "avx2")
    return describe(architecture, "x86-64-v3", std::string(avx2Features));
  if (architecture == "avx512")
    return describe(architecture, "x86-64-v4",
                    fmt::format("{},{}", avx2Features, avx512Features));
  return makeError(
      "unknown CPU architecture '{}'; needs native, avx512 or avx2",
      architecture);
}

Result<Target> fusion::parseTarget(std::string_view architecture, int smCount) {
  if (Result<CpuTarget> cpu = parseCpuTarget(architecture))
    return *cpu;
  if (Result<int> capability = parseArchitecture(architecture); !capability)
    return makeError("{}, or native, avx512 or avx2 for a CPU",
                     capability.error().message);
  Result<GpuTarget> gpu = parseGpuTarget(architecture, smCount);
  FUSION_TRY(gpu);
  return *gpu;
}

std::string fusion::getArchitectureName(const Target &target) {
  if (const auto *gpu = std::get_if<GpuTarget>(&target))
    return fmt::format("sm_{}", gpu->architecture);
  return std::get<CpuTarget>(target).architecture;
}
