// From a fused function to its kernels' code.

#ifndef FUSION_LIB_COMPILER_KERNELS_H
#define FUSION_LIB_COMPILER_KERNELS_H

#include "fusion/Analysis/Target.h"
#include "fusion/Compiler/Program.h"
#include "fusion/Jit/KernelCompiler.h"

namespace fusion {

/// An entry of each for each launch, in the order of the module.
struct Kernels {
  std::vector<std::string> schedules;
  std::vector<KernelImage> images;
};

/// Turns the kernels of `function` into launches, and compiles them.
Result<Kernels> compileKernels(const Program &program,
                               mlir::func::FuncOp function, GpuTarget target,
                               KernelCompiler &compiler);
Result<Kernels> compileKernels(const Program &program,
                               mlir::func::FuncOp function,
                               const CpuTarget &target,
                               KernelCompiler &compiler);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_KERNELS_H
