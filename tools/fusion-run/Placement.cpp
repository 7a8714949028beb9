#include "Placement.h"

#include "fusion/Compiler/Compiler.h"
#include "fusion/Jit/CpuCode.h"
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

Result<const Plan *> Placement::selectPlan(const Package &package) const {
  if (const auto *gpu = std::get_if<GpuTarget>(&target))
    return package.selectPlan(gpu->architecture);
  Result<std::vector<const Plan *>> plans = package.getCpuPlans();
  FUSION_TRY(plans);
  std::vector<std::string_view> offered;
  for (const Plan *plan : *plans) {
    if (plan->cpuArchitecture == getArchitectureName(target))
      return plan;
    offered.push_back(plan->cpuArchitecture);
  }
  return makeError("the package's code for CPUs is for {}, not for {}",
                   fmt::join(offered, " and "), getArchitectureName(target));
}

static Result<Placement> placeOnCpu(const Options &options,
                                    const Package *package) {
  Result<Target> target = options.target.value_or(CpuTarget::getNative());
  if (package && !options.target) {
    Result<const Plan *> best = selectCpuPlan(*package);
    FUSION_TRY(best);
    target = parseTarget((*best)->cpuArchitecture);
    FUSION_TRY(target);
  }
  Result<DevicePtr> cpu = openCpu(options.threads);
  FUSION_TRY(cpu);
  return Placement{DeviceKind::Cpu, *target, *cpu};
}

static std::optional<GpuTarget> findFirstGpu(const Package *package) {
  if (package)
    for (const Plan &plan : package->plans)
      if (plan.architecture != 0)
        return GpuTarget{plan.architecture, plan.smCount};
  return std::nullopt;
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

Options run::adoptTarget(Options options, const Target &target) {
  const auto *gpu = std::get_if<GpuTarget>(&target);
  if (!gpu && !options.target && options.device == DeviceKind::Auto)
    options.device = DeviceKind::Cpu;
  if ((options.device == DeviceKind::Cpu) != !gpu)
    return options;
  if (!options.target)
    options.target = target;
  if (gpu && !options.smCount)
    options.smCount = gpu->smCount;
  return options;
}

Result<Placement> run::choosePlacement(const Options &options, Console &console,
                                       const Package *package) {
  if (options.device == DeviceKind::Reference)
    return Placement{DeviceKind::Reference};
  std::optional<GpuTarget> packaged = findFirstGpu(package);
  // Only the simulator has graphs, or the GPU that the flags may describe.
  bool needsGpu = options.target || options.smCount || options.graph;
  if (options.device == DeviceKind::Cpu ||
      (options.device == DeviceKind::Auto && package && !packaged && !needsGpu))
    return placeOnCpu(options, package);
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
  bool simulates = needsGpu || (package && !selectCpuPlan(*package));
  if (isGpuPresent())
    console.warn(fmt::format("{}, so this runs on the {}",
                             onGpu.error().message,
                             simulates ? "simulator" : "CPU"));
  return simulates ? placeOnSimulator(options, console, imagined)
                   : placeOnCpu(options, package);
}
