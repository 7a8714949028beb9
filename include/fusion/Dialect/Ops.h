// The fusion dialect, its interfaces and its ops.

#ifndef FUSION_DIALECT_OPS_H
#define FUSION_DIALECT_OPS_H

#include "fusion/Dialect/DotAxes.h"
#include "fusion/Dialect/IndexExpr.h"
#include "fusion/Dialect/Shapes.h"
#include "fusion/Runtime/Problems.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace fusion {
class ExprBuilder;

/// For the attributes that hold sizes.
llvm::FailureOr<Size> parseSize(mlir::AsmParser &parser);
llvm::hash_code hash_value(const Size &size);
llvm::hash_code hash_value(const Sizes &sizes);

namespace detail {
/// Checks the declared shapes of `op`'s results against the inferred ones.
llvm::LogicalResult verifyResultShapes(mlir::Operation *op);
} // namespace detail
} // namespace fusion

#include "fusion/Dialect/Dialect.h.inc"
#include "fusion/Dialect/Enums.h.inc"
#include "fusion/Dialect/Interfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "fusion/Dialect/Attributes.h.inc"

#define GET_OP_CLASSES
#include "fusion/Dialect/Ops.h.inc"

namespace fusion {

/// The values that `op` reads, with those that its regions use from outside.
llvm::SetVector<mlir::Value> getInputs(mlir::Operation *op);

inline bool isConstant(mlir::Operation *op) {
  return llvm::isa_and_nonnull<mlir::arith::ConstantOp, SplatOp>(op);
}

/// What a constant holds throughout, or null. Its shape means nothing.
mlir::SplatElementsAttr getSplat(mlir::Value value);

/// The positions that `count` elements span, if they are `step` apart.
inline Size getSpan(const Size &count, int64_t step) {
  return count + Size::max(count - 1, 0) * (step - 1);
}

inline bool isExtremum(ReduceKind kind) {
  return kind == ReduceKind::Max || kind == ReduceKind::Min;
}

/// The reduction of no `element`s, for any kind but `mean`.
mlir::TypedAttr getReduceIdentity(ReduceKind kind, mlir::Type element);

} // namespace fusion

#endif // FUSION_DIALECT_OPS_H
