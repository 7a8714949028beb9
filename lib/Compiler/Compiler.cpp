#include "fusion/Compiler/Compiler.h"
#include "Kernels.h"
#include "LibraryCalls.h"
#include "PlanBuilder.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Jit/KernelCompiler.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace fusion;

/// Ops that a framework without a compiler would not launch a kernel for.
static bool isView(Operation *op) {
  return isa_and_nonnull<BroadcastOp, ReinterpretOp, ReshapeOp, StopGradientOp,
                         ViewAsComplexOp, ViewAsRealOp>(op);
}

/// What each source op would read and write as a kernel of its own, by the
/// location that its primitives have.
static DenseMap<Location, uint64_t> measureUnfused(func::FuncOp function) {
  DenseMap<Location, uint64_t> bytes;
  for (Operation &op : function.front().without_terminator()) {
    if (isView(&op) || isa<arith::ConstantOp>(op) || op.use_empty())
      continue;
    uint64_t &total = bytes[getExpansionLoc(&op)];
    for (Value result : op.getResults())
      total += bytesOf(result);
    for (Value operand :
         SetVector<Value>(op.operand_begin(), op.operand_end())) {
      while (isView(operand.getDefiningOp()))
        operand = operand.getDefiningOp()->getOperand(0);
      Attribute constant;
      if (matchPattern(operand, m_Constant(&constant)) &&
          isa<SplatElementsAttr>(constant))
        continue;
      total += bytesOf(isa<SliceOp>(op) ? op.getResult(0) : operand);
    }
  }
  return bytes;
}

/// Takes the bytes of `step`'s source ops out of `unfused`, so that an op in
/// several steps counts once.
static StepInfo describe(Operation *step,
                         DenseMap<Location, uint64_t> &unfused) {
  StepInfo info;
  SetVector<Location> seen;
  step->walk([&](Operation *op) {
    if (isa<arith::ConstantOp, KernelOp, YieldOp>(op) ||
        !seen.insert(getExpansionLoc(op)))
      return;
    info.ops.push_back(getSourceOpName(op).str());
    info.unfusedBytes += std::exchange(unfused[seen.back()], 0);
    if (FileLineColLoc position = getSourcePosition(op->getLoc())) {
      std::string line = fmt::format("{}:{}", position.getFilename().str(),
                                     position.getLine());
      if (!llvm::is_contained(info.sourceLines, line))
        info.sourceLines.push_back(line);
    }
  });
  auto kernel = dyn_cast<KernelOp>(step);
  if (!kernel)
    info.boundaries.emplace_back("a library call is a step of its own");
  else if (ArrayAttr boundaries = kernel.getBoundariesAttr())
    for (StringRef boundary : boundaries.getAsValueRange<StringAttr>())
      info.boundaries.push_back(boundary.str());
  return info;
}

Result<Target> fusion::getTarget(const Device &device) {
  const Device::Properties &gpu = device.getProperties();
  if (gpu.kind == Device::Kind::Cpu)
    return CpuTarget::getHost();
  Result<GpuTarget> target = findGpuTarget(gpu.architecture, gpu.smCount);
  FUSION_TRY(target);
  return *target;
}

Result<Plan> fusion::compile(const Program &program, const Target &target,
                             KernelCompiler &kernelCompiler,
                             Grouping grouping) {
  auto start = std::chrono::steady_clock::now();
  Result<OwningOpRef<ModuleOp>> fused = fuse(program, target, grouping);
  FUSION_TRY(fused);
  func::FuncOp function = *(**fused).getOps<func::FuncOp>().begin();

  DenseMap<Location, uint64_t> unfused = measureUnfused(program.getEntry());
  uint64_t unfusedBytes = llvm::sum_of(llvm::make_second_range(unfused));
  std::vector<StepInfo> infos;
  for (Operation &op : function.front()) {
    if (isa<KernelOp>(op)) {
      infos.push_back(describe(&op, unfused));
    } else if (auto call = getLibraryCall(&op, target)) {
      infos.push_back(describe(&op, unfused));
      infos.back().schedule = call->description;
    }
  }

  Result<Kernels> kernels = std::visit(
      [&](const auto &device) {
        return compileKernels(program, function, device, kernelCompiler);
      },
      target);
  FUSION_TRY(kernels);

  Plan plan = buildPlan(function, target);
  plan.argumentNames = program.getArgumentNames();
  plan.kernels = std::move(kernels->images);
  for (auto [step, info] : llvm::zip_equal(plan.steps, infos)) {
    step.info = std::move(info);
    if (const auto *launch = std::get_if<KernelLaunch>(&step.action))
      step.info.schedule = kernels->schedules[launch->kernel];
  }
  std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  plan.statistics = {unfusedBytes, elapsed.count(),
                     kernelCompiler.getCompilationMs(),
                     kernelCompiler.getCompilationCount(),
                     kernelCompiler.getHostCompilationCount()};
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
