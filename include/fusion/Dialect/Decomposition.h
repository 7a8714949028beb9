#ifndef FUSION_DIALECT_DECOMPOSITION_H
#define FUSION_DIALECT_DECOMPOSITION_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {

/// Builds the values that can replace `op`. A host's op may give others, which
/// is an error.
inline llvm::FailureOr<llvm::SmallVector<mlir::Value>>
buildDecomposition(CompositeOpInterface op,
                   mlir::OpBuilder::Listener *listener = nullptr) {
  ExprBuilder b(op, listener);
  llvm::SmallVector<mlir::Value> values = op.decompose(b);
  if (llvm::is_contained(values, mlir::Value()))
    return op->emitOpError() << "decomposes into a null value";
  if (mlir::TypeRange types(values); types != op->getResultTypes())
    return op->emitOpError()
           << "decomposes into (" << types << "), but has the results ("
           << op->getResultTypes() << ")";
  return values;
}

} // namespace fusion

#endif // FUSION_DIALECT_DECOMPOSITION_H
