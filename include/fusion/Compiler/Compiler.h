// The whole way from a specialized program to a Plan.

#ifndef FUSION_COMPILER_COMPILER_H
#define FUSION_COMPILER_COMPILER_H

#include "fusion/Compiler/Pipeline.h"
#include "fusion/Runtime/Package.h"

namespace fusion {

class KernelCompiler;

/// What a step of the Plan does, in the source's terms.
struct StepInfo {
  std::vector<std::string> ops;
  std::vector<std::string> sourceLines;
  std::string schedule;
  /// Why neighbouring ops are in other steps.
  std::vector<std::string> boundaries;
  /// What its ops would read and write with a kernel for each.
  uint64_t unfusedBytes = 0;
};

struct Compilation {
  Plan plan;
  /// One for each of the Plan's steps.
  std::vector<StepInfo> steps;
  uint64_t unfusedBytes = 0;
};

/// Compiles a copy of `program`, which must be specialized.
Result<Compilation> compile(const Program &program, const Target &target,
                            KernelCompiler &kernelCompiler,
                            Grouping grouping = Grouping::Fused);

/// The same, for each of `targets`.
Result<Package> compilePackage(const Program &program,
                               llvm::ArrayRef<Target> targets,
                               KernelCompiler &kernelCompiler);

} // namespace fusion

#endif // FUSION_COMPILER_COMPILER_H
