#include "Kernels.h"
#include "fusion/Codegen/Cuda.h"
#include "fusion/Compiler/Pipeline.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace fusion;

static std::string getString(Operation *op, StringRef attribute) {
  return op->getAttrOfType<StringAttr>(attribute).str();
}

Result<Kernels> fusion::compileKernels(const Program &program,
                                       func::FuncOp function, GpuTarget target,
                                       KernelCompiler &compiler) {
  auto module = function->getParentOfType<ModuleOp>();
  FUSION_TRY(addFallbacks(program, function, target));
  FUSION_TRY(lowerToGpu(program, module, target));
  Kernels kernels;
  std::vector<KernelSource> sources;
  FUSION_TRY(program.diagnose([&]() -> LogicalResult {
    gpu::GPUModuleOp container = *module.getOps<gpu::GPUModuleOp>().begin();
    for (gpu::GPUFuncOp kernel : container.getOps<gpu::GPUFuncOp>()) {
      FailureOr<std::string> text = translateForJit(kernel);
      if (failed(text))
        return failure();
      kernels.schedules.push_back(getString(kernel, scheduleAttrName));
      sources.push_back({getString(kernel, entryAttrName), std::move(*text)});
    }
    return success();
  }));
  auto images = compiler.compile(sources, target.architecture);
  FUSION_TRY(images);
  kernels.images = std::move(*images);
  return kernels;
}

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream,
               OpPrintingFlags().assumeVerified().enableDebugInfo(false));
  return text;
}

/// A module with a copy of `kernel`, without what tells it from others that do
/// the same.
static OwningOpRef<ModuleOp> isolate(func::FuncOp kernel) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(kernel.getLoc());
  func::FuncOp copy = kernel.clone();
  copy.setName("kernel");
  copy->setAttr(scheduleAttrName, UnitAttr::get(kernel.getContext()));
  module->push_back(copy);
  return module;
}

Result<Kernels> fusion::compileKernels(const Program &program,
                                       func::FuncOp function,
                                       const CpuTarget &target,
                                       KernelCompiler &compiler) {
  auto module = function->getParentOfType<ModuleOp>();
  PassManager lowering(module.getContext()), expansion(module.getContext());
  lowering.addPass(createLowerToCpuPass({target.architecture}));
  expansion.addPass(createExpandForCpuPass({target.architecture}));

  Kernels kernels;
  std::vector<KernelSource> sources;
  // For each kernel, which of the distinct sources it has.
  std::vector<size_t> choices;
  FUSION_TRY(program.diagnose([&]() -> LogicalResult {
    if (failed(lowering.run(module)))
      return failure();
    llvm::StringMap<size_t> seen;
    ModuleOp container = *module.getOps<ModuleOp>().begin();
    for (func::FuncOp kernel : container.getOps<func::FuncOp>()) {
      kernels.schedules.push_back(getString(kernel, scheduleAttrName));
      OwningOpRef<ModuleOp> alone = isolate(kernel);
      auto [entry, isNew] = seen.try_emplace(print(*alone), sources.size());
      choices.push_back(entry->second);
      if (!isNew)
        continue;
      if (failed(expansion.run(*alone)))
        return failure();
      sources.push_back({kernel.getName().str(), print(*alone)});
    }
    return success();
  }));
  auto images =
      compiler.compileForHost(sources, {target.processor, target.features});
  FUSION_TRY(images);
  for (size_t choice : choices)
    kernels.images.push_back((*images)[choice]);
  return kernels;
}
