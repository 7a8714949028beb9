#ifndef FUSION_LIB_COMPILER_PLANBUILDER_H
#define FUSION_LIB_COMPILER_PLANBUILDER_H

#include "fusion/Analysis/Target.h"
#include "fusion/Runtime/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// The buffers and steps of a function of `fusion.launch` ops and library ops.
/// The caller supplies the kernels, in the order that the module launches them.
Plan buildPlan(mlir::func::FuncOp function, const Target &target);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_PLANBUILDER_H
