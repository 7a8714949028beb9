#ifndef FUSION_CODEGEN_PASSES
#define FUSION_CODEGEN_PASSES

include "fusion/Analysis/GpuTarget.td"

def LowerToGpuPass : Pass<"fusion-lower-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Schedule kernels, and build their loops in a gpu.module";
  let description = [{
    Each `fusion.kernel` becomes a `fusion.launch` of a `gpu.func`. The target
    must be the one that the kernels were fused for.
  }];
  let options = Fusion_GpuTargetOptions;
  let dependentDialects = [
    "::fusion::FusionDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

#endif // FUSION_CODEGEN_PASSES
