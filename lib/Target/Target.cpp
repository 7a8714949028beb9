#include "fusion/Target/Target.h"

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
    target.hasBf16Pairs = has("+avx512bf16");
    target.hasByteQuads = has("+avx512vnni");
    target.hasBf16Tiles = has("+amx-bf16");
  } else if (has("+avx2")) {
    target.vectorBytes = 32;
    target.maskedBytes = 4;
    target.hasByteQuads = has("+avxvnni");
  }
  return target;
}

CpuTarget CpuTarget::getNative() {
  static const CpuTarget native = [] {
    // A virtual machine may lack some of its processor's features.
    std::vector<std::string> features;
    for (const auto &[name, isPresent] : llvm::sys::getHostCPUFeatures())
      features.push_back(((isPresent ? "+" : "-") + name).str());
    llvm::sort(features);
    return describe("native", llvm::sys::getHostCPUName(),
                    llvm::join(features, ","));
  }();
  return native;
}

Speed CpuTarget::getSpeed() const {
  // A server's core at 3 GHz, on tensors that are not in its caches.
  double vectors = 3e9 * vectorBytes / 4;
  return {.launchSeconds = 1e-7,
          .bytes = 12e9,
          .instructions = 1.5 * vectors,
          .narrowFlops = 3 * vectors,
          .f32Flops = 3 * vectors,
          .f64Flops = 1.5 * vectors,
          .blocks = 1};
}

Result<CpuTarget> fusion::parseCpuTarget(std::string_view architecture) {
  if (architecture == "native")
    return CpuTarget::getNative();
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
  if (Result<GpuTarget> usual = parseGpuTarget(architecture, 0); !usual)
    return makeError("{}, or native, avx512 or avx2 for a CPU",
                     usual.error().message);
  Result<GpuTarget> gpu = parseGpuTarget(architecture, smCount);
  FUSION_TRY(gpu);
  return *gpu;
}

std::string fusion::getArchitectureName(const Target &target) {
  if (const auto *gpu = std::get_if<GpuTarget>(&target))
    return std::string(gpu->getProperties().name);
  return std::get<CpuTarget>(target).architecture;
}

Speed fusion::getSpeed(const Target &target) {
  return std::visit([](const auto &device) { return device.getSpeed(); },
                    target);
}
