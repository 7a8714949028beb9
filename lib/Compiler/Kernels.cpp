#include "Kernels.h"
#include "fusion/Codegen/Cuda.h"
#include "fusion/Compiler/Pipeline.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace fusion;

static std::string getString(Operation *op, StringRef attribute) {
  return op->getAttrOfType<StringAttr>(attribute).str();
}

static Result<std::vector<KernelImage>>
compileAll(const Program &program, ArrayRef<gpu::GPUFuncOp> functions,
           GpuTarget target, KernelCompiler &compiler) {
  std::vector<KernelSource> sources;
  FUSION_TRY(program.diagnose([&]() -> LogicalResult {
    for (gpu::GPUFuncOp function : functions) {
      FailureOr<std::string> text = translateForJit(function);
      if (failed(text))
        return failure();
      sources.push_back({getString(function, entryAttrName), std::move(*text)});
    }
    return success();
  }));
  return compiler.compile(sources, target.architecture);
}

Result<Kernels> fusion::compileKernels(const Program &program,
                                       func::FuncOp function, GpuTarget target,
                                       KernelCompiler &compiler,
                                       Indices indices) {
  auto module = function->getParentOfType<ModuleOp>();
  FUSION_TRY(addFallbacks(program, function));
  FUSION_TRY(lowerToGpu(program, module, indices));
  gpu::GPUModuleOp container = *module.getOps<gpu::GPUModuleOp>().begin();
  auto functions = llvm::to_vector(container.getOps<gpu::GPUFuncOp>());
  auto images = compileAll(program, functions, target, compiler);
  FUSION_TRY(images);

  // Fewer blocks on a multiprocessor are better than spills.
  IntegerAttr one = Builder(module).getI64IntegerAttr(1);
  bool hasChanged = false;
  for (auto [kernel, image] : llvm::zip_equal(functions, *images))
    if (image.spillBytes > 0 &&
        kernel->getAttr(residentBlocksAttrName) != one) {
      kernel->setAttr(residentBlocksAttrName, one);
      hasChanged = true;
    }
  if (hasChanged)
    images = compileAll(program, functions, target, compiler);
  FUSION_TRY(images);

  Kernels kernels;
  for (auto [kernel, image] : llvm::zip_equal(functions, *images)) {
    if (auto bytes = kernel->getAttrOfType<IntegerAttr>(dynamicSharedAttrName))
      image.dynamicSharedBytes = bytes.getInt();
    kernels[kernel.getNameAttr()] = std::move(image);
  }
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
                                       KernelCompiler &compiler, Indices) {
  auto module = function->getParentOfType<ModuleOp>();
  PassManager lowering(module.getContext()), expansion(module.getContext());
  lowering.addPass(createLowerToCpuPass());
  expansion.addPass(createExpandForCpuPass({target.architecture}));

  std::vector<KernelSource> sources;
  // For each kernel, which of the distinct sources it has.
  DenseMap<StringAttr, size_t> choices;
  FUSION_TRY(program.diagnose([&]() -> LogicalResult {
    if (failed(lowering.run(module)))
      return failure();
    llvm::StringMap<size_t> seen;
    ModuleOp container = *module.getOps<ModuleOp>().begin();
    for (func::FuncOp kernel : container.getOps<func::FuncOp>()) {
      OwningOpRef<ModuleOp> alone = isolate(kernel);
      auto [entry, isNew] = seen.try_emplace(print(*alone), sources.size());
      choices[kernel.getNameAttr()] = entry->second;
      if (!isNew)
        continue;
      if (failed(expansion.run(*alone)))
        return failure();
      sources.push_back({kernel.getName().str(), print(*alone)});
    }
    return success();
  }));
  auto images =
      compiler.compileForCpu(sources, {target.processor, target.features});
  FUSION_TRY(images);
  Kernels kernels;
  for (auto [symbol, choice] : choices)
    kernels[symbol] = (*images)[choice];
  return kernels;
}
