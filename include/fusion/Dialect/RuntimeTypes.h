#ifndef FUSION_DIALECT_RUNTIMETYPES_H
#define FUSION_DIALECT_RUNTIMETYPES_H

#include "fusion/Support/Tensor.h"
#include "mlir/IR/Types.h"

namespace fusion {

/// The table's name for `element`, if it is supported.
std::optional<ElementType> lookUpElementType(mlir::Type element);

/// The same, for a type that has been verified. Any other is a fatal error.
ElementType convertElementType(mlir::Type element);

/// Whether `element` is supported, and of that kind.
bool hasKind(mlir::Type element, ElementKind kind);

/// The runtime's name for a supported tensor type. A `?` becomes -1.
TensorType convertTensorType(mlir::Type type);

} // namespace fusion

#endif // FUSION_DIALECT_RUNTIMETYPES_H
