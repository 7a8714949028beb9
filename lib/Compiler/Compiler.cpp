#include "fusion/Compiler/Compiler.h"
#include "Kernels.h"
#include "LibraryCalls.h"
#include "PlanBuilder.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/Provenance.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace fusion;

/// Ops that a framework without a compiler would not launch a kernel for.
static bool isView(Operation *op) {
  return isa_and_nonnull<BroadcastOp, ReshapeOp, StopGradientOp,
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

Result<Compilation> fusion::compile(const Program &program,
                                    const Target &target,
                                    KernelCompiler &kernelCompiler,
                                    Grouping grouping) {
  Result<OwningOpRef<ModuleOp>> fused = fuse(program, target, grouping);
  FUSION_TRY(fused);
  func::FuncOp function = *(**fused).getOps<func::FuncOp>().begin();

  Compilation compilation;
  DenseMap<Location, uint64_t> unfused = measureUnfused(program.getEntry());
  compilation.unfusedBytes = llvm::sum_of(llvm::make_second_range(unfused));
  SmallVector<size_t> kernelSteps;
  for (Operation &op : function.front()) {
    if (isa<KernelOp>(op)) {
      kernelSteps.push_back(compilation.steps.size());
      compilation.steps.push_back(describe(&op, unfused));
    } else if (auto call = getLibraryCall(&op, target)) {
      compilation.steps.push_back(describe(&op, unfused));
      compilation.steps.back().schedule = call->description;
    }
  }

  Result<Kernels> kernels = std::visit(
      [&](const auto &device) {
        return compileKernels(program, function, device, kernelCompiler);
      },
      target);
  FUSION_TRY(kernels);
  // The kernels of fallbacks come last, and have no step.
  for (auto [schedule, step] : llvm::zip(kernels->schedules, kernelSteps))
    compilation.steps[step].schedule = schedule;

  compilation.plan = buildPlan(function, target);
  compilation.plan.kernels = std::move(kernels->images);
  return compilation;
}

Result<Package> fusion::compilePackage(const Program &program,
                                       ArrayRef<Target> targets,
                                       KernelCompiler &kernelCompiler) {
  Package package{program.getArgumentNames()};
  for (const Target &target : targets) {
    Result<Compilation> compilation = compile(program, target, kernelCompiler);
    FUSION_TRY(compilation);
    package.plans.push_back(std::move(compilation->plan));
  }
  return package;
}
