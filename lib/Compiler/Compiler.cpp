#include "fusion/Compiler/Compiler.h"
#include "DescribeSteps.h"
#include "Kernels.h"
#include "PlanBuilder.h"
#include "fusion/Dialect/Attributes.h"
#include "fusion/Jit/KernelCompiler.h"

using namespace mlir;
using namespace fusion;

Result<Target> fusion::getTarget(const Device &device) {
  const Device::Properties &gpu = device.getProperties();
  if (gpu.kind == Device::Kind::Cpu)
    return CpuTarget::getNative();
  Result<GpuTarget> target = findGpuTarget(gpu.architecture, gpu.smCount);
  FUSION_TRY(target);
  return *target;
}

Result<Plan> fusion::compile(const Program &program, const Target &device,
                             KernelCompiler &kernelCompiler,
                             Grouping grouping) {
  auto start = std::chrono::steady_clock::now();
  Result<OwningOpRef<ModuleOp>> fused = fuse(program, device, grouping);
  FUSION_TRY(fused);
  func::FuncOp function = *(**fused).getOps<func::FuncOp>().begin();
  Target target = findTarget(function).value_or(device);

  FailureOr<StepDescriptions> descriptions;
  FUSION_TRY(program.diagnose([&]() -> LogicalResult {
    return descriptions = describeSteps(function, program.getEntry(), target);
  }));
  Result<Kernels> kernels = std::visit(
      [&](const auto &kind) {
        return compileKernels(program, function, kind, kernelCompiler);
      },
      target);
  FUSION_TRY(kernels);

  Plan plan =
      buildPlan(function, target, std::move(*kernels), descriptions->steps);
  plan.argumentNames = program.getArgumentNames();
  std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  plan.statistics = {descriptions->unfusedBytes, elapsed.count(),
                     kernelCompiler.getCompilationMs(),
                     kernelCompiler.getCompilationCount(),
                     kernelCompiler.getCpuCompilationCount()};
  return plan;
}

Result<Package> fusion::compilePackage(const Program &program,
                                       ArrayRef<Target> targets,
                                       KernelCompiler &kernelCompiler) {
  Package package;
  for (const Target &target : targets) {
    Result<Plan> plan = compile(program, target, kernelCompiler);
    FUSION_TRY(plan);
    package.plans.push_back(std::move(*plan));
  }
  return package;
}
