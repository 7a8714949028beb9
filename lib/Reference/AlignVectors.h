// Eigenvectors and singular vectors are a device's choice, up to a point.

#ifndef FUSION_LIB_REFERENCE_ALIGNVECTORS_H
#define FUSION_LIB_REFERENCE_ALIGNVECTORS_H

#include "fusion/Support/Tensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion::reference {

/// Where `function` returns such vectors, turns those in `expected` to the
/// valid choice that is nearest to `actual`'s, which has the same types.
void alignVectors(mlir::func::FuncOp function, std::span<const Tensor> actual,
                  std::span<Tensor> expected);

} // namespace fusion::reference

#endif // FUSION_LIB_REFERENCE_ALIGNVECTORS_H
