// The whole way from a specialized program to a Plan.

#ifndef FUSION_COMPILER_COMPILER_H
#define FUSION_COMPILER_COMPILER_H

#include "fusion/Compiler/Pipeline.h"
#include "fusion/Runtime/Device.h"
#include "fusion/Runtime/Package.h"

namespace fusion {

class KernelCompiler;

/// Fails for a GPU that is too old.
Result<Target> getTarget(const Device &device);

/// Compiles a copy of `program`, which must be specialized.
Result<Plan> compile(const Program &program, const Target &target,
                     KernelCompiler &kernelCompiler,
                     Grouping grouping = Grouping::Fused);

/// The same, for each of `targets`.
Result<Package> compilePackage(const Program &program,
                               llvm::ArrayRef<Target> targets,
                               KernelCompiler &kernelCompiler);

} // namespace fusion

#endif // FUSION_COMPILER_COMPILER_H
