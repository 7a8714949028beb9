// From a fused function to its kernels' code.

#ifndef FUSION_LIB_COMPILER_KERNELS_H
#define FUSION_LIB_COMPILER_KERNELS_H

#include "fusion/Compiler/Pipeline.h"
#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Target/Target.h"

namespace fusion {

/// The code of each function that is launched, by its symbol.
using Kernels = llvm::DenseMap<mlir::StringAttr, KernelImage>;

/// Turns the kernels of `function` into launches, and compiles them.
Result<Kernels> compileKernels(const Program &program,
                               mlir::func::FuncOp function, GpuTarget target,
                               KernelCompiler &compiler, Indices indices);
Result<Kernels> compileKernels(const Program &program,
                               mlir::func::FuncOp function,
                               const CpuTarget &target,
                               KernelCompiler &compiler, Indices indices);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_KERNELS_H
