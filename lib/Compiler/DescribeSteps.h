// What a fused function's steps do, in the source's terms.

#ifndef FUSION_LIB_COMPILER_DESCRIBESTEPS_H
#define FUSION_LIB_COMPILER_DESCRIBESTEPS_H

#include "SizeRulesBuilder.h"
#include "fusion/Runtime/Plan.h"
#include "fusion/Target/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// On a kernel, its launch or a library call: its index among the descriptions.
constexpr llvm::StringLiteral stepAttrName = "fusion.step";

struct StepDescriptions {
  std::vector<StepInfo> steps;
  /// What the source's ops would read and write with a kernel for each.
  Size unfusedBytes;
};

/// Describes the steps of `fused`, which was made from `source`, and marks
/// them.
llvm::FailureOr<StepDescriptions> describeSteps(mlir::func::FuncOp fused,
                                                mlir::func::FuncOp source,
                                                const Target &target,
                                                SizeRulesBuilder &rules);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_DESCRIBESTEPS_H
