#ifndef FUSION_DIALECT_RUNTIMETYPES_H
#define FUSION_DIALECT_RUNTIMETYPES_H

#include "fusion/Support/Tensor.h"
#include "mlir/IR/Types.h"

namespace fusion {

/// The runtime's name for a supported tensor type. A `?` becomes -1.
TensorType convertTensorType(mlir::Type type);

} // namespace fusion

#endif // FUSION_DIALECT_RUNTIMETYPES_H
