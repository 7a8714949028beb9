#ifndef FUSION_LIB_COMPILER_PLANBUILDER_H
#define FUSION_LIB_COMPILER_PLANBUILDER_H

#include "Kernels.h"
#include "SizeRulesBuilder.h"
#include "fusion/Runtime/Plan.h"

namespace fusion {

/// The Plan of `function`, whose kernels have become launches of `kernels`.
/// Steps take the `infos` that `describeSteps` has marked them with.
Plan buildPlan(mlir::func::FuncOp function, const Target &target,
               Kernels kernels, llvm::ArrayRef<StepInfo> infos,
               SizeRulesBuilder &rules);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_PLANBUILDER_H
