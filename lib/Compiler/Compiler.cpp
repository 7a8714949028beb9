#include "fusion/Compiler/Compiler.h"
#include "LibraryCalls.h"
#include "PlanBuilder.h"
#include "fusion/Codegen/Cuda.h"
#include "fusion/Compiler/Pipeline.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Jit/KernelCompiler.h"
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

Result<Compilation> fusion::compile(const Program &program, GpuTarget target,
                                    KernelCompiler &kernelCompiler) {
  Result<OwningOpRef<ModuleOp>> fused = fuse(program, target);
  FUSION_TRY(fused);
  ModuleOp module = **fused;
  func::FuncOp function = *module.getOps<func::FuncOp>().begin();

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

  FUSION_TRY(addFallbacks(program, function, target));
  FUSION_TRY(lowerToGpu(program, module, target));
  std::vector<KernelSource> sources;
  FUSION_TRY(program.diagnose([&]() -> LogicalResult {
    gpu::GPUModuleOp kernels = *module.getOps<gpu::GPUModuleOp>().begin();
    // The kernels of fallbacks come last, and have no step.
    for (auto [kernel, step] :
         llvm::zip(kernels.getOps<gpu::GPUFuncOp>(), kernelSteps))
      compilation.steps[step].schedule =
          kernel->getAttrOfType<StringAttr>(scheduleAttrName).str();
    for (gpu::GPUFuncOp kernel : kernels.getOps<gpu::GPUFuncOp>()) {
      FailureOr<std::string> text = translateForJit(kernel);
      if (failed(text))
        return failure();
      sources.push_back({kernel->getAttrOfType<StringAttr>(entryAttrName).str(),
                         std::move(*text)});
    }
    return success();
  }));
  Result<std::vector<KernelImage>> images =
      kernelCompiler.compile(sources, target.architecture);
  FUSION_TRY(images);

  compilation.plan = buildPlan(function, target);
  compilation.plan.kernels = std::move(*images);
  return compilation;
}
