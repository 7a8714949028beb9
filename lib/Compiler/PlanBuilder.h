#ifndef FUSION_LIB_COMPILER_PLANBUILDER_H
#define FUSION_LIB_COMPILER_PLANBUILDER_H

#include "fusion/Runtime/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// The buffers and steps of a function of `fusion.launch` ops. Step `i` runs
/// kernel `i`, which the caller supplies.
Plan buildPlan(mlir::func::FuncOp function);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_PLANBUILDER_H
