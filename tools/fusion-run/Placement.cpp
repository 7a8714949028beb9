#include "Placement.h"

#include "fusion/Compiler/Compiler.h"
#include "fusion/Support/Memory.h"

using namespace fusion;
using namespace fusion::run;

std::string Placement::describe() const {
  std::string detail = "the reference interpreter";
  if (const auto *host = std::get_if<CpuTarget>(&target)) {
    detail = fmt::format("{}, {}-bit vectors, {}", host->processor,
                         8 * host->vectorBytes,
                         formatCount(device->getThreadCount(), "thread"));
  } else if (kind != DeviceKind::Reference) {
    detail = fmt::format("{}, {} SMs", getArchitectureName(target),
                         std::get<GpuTarget>(target).getSmCount());
    if (kind == DeviceKind::Simulator)
      detail = "a simulated GPU, " + detail;
    else if (device)
      detail = device->getProperties().name + ", " + detail;
  }
  return fmt::format("{} ({})", toString(kind), detail);
}

static Result<Placement> placeOnCpu(const Options &options) {
  Result<DevicePtr> cpu = openCpu(options.threads);
  FUSION_TRY(cpu);
  return Placement{DeviceKind::Cpu,
                   options.target.value_or(CpuTarget::getHost()), *cpu};
}

/// `target`, with what the flags say of it.
static GpuTarget applyFlags(GpuTarget target, const Options &options) {
  if (options.target)
    target.architecture = std::get<GpuTarget>(*options.target).architecture;
  if (options.smCount)
    target.smCount = options.smCount;
  return target;
}

static Result<Placement> placeOnGpu(const Options &options) {
  Result<DevicePtr> gpu = openGpu();
  FUSION_TRY(gpu);
  Result<Target> target = getTarget(**gpu);
  FUSION_TRY(target);
  return Placement{DeviceKind::Cuda,
                   applyFlags(std::get<GpuTarget>(*target), options), *gpu};
}

static Result<Placement> placeOnSimulator(const Options &options,
                                          Console &console, GpuTarget target) {
  if (options.planOnly)
    return Placement{DeviceKind::Simulator, target};
  Result<DevicePtr> simulator =
      openSimulator({target.architecture, target.getSmCount(),
                     options.blockOrder, options.epilogues, options.jacobi,
                     std::bind_front(&Console::setProgress, &console)});
  FUSION_TRY(simulator);
  return Placement{DeviceKind::Simulator, target, *simulator};
}

Result<Placement> run::choosePlacement(const Options &options, Console &console,
                                       std::optional<GpuTarget> packaged) {
  if (options.device == DeviceKind::Reference)
    return Placement{DeviceKind::Reference};
  if (options.device == DeviceKind::Cpu)
    return placeOnCpu(options);
  GpuTarget imagined = applyFlags(
      packaged && !options.target ? *packaged : GpuTarget(), options);
  if (options.device == DeviceKind::Simulator)
    return placeOnSimulator(options, console, imagined);

  Result<Placement> onGpu = placeOnGpu(options);
  if (onGpu)
    return onGpu;
  if (options.device == DeviceKind::Cuda && options.planOnly)
    return Placement{DeviceKind::Cuda, imagined};
  if (options.device == DeviceKind::Cuda)
    return makeError("{}; --device=sim runs the same kernels without one",
                     onGpu.error().message);
  // Only the simulator has graphs, or the GPU that the flags may describe.
  bool simulates =
      options.target || options.smCount || options.graph || packaged;
  if (isGpuPresent())
    console.warn(fmt::format("{}, so this runs on the {}",
                             onGpu.error().message,
                             simulates ? "simulator" : "CPU"));
  return simulates ? placeOnSimulator(options, console, imagined)
                   : placeOnCpu(options);
}
