#ifndef FUSION_LIB_TRANSFORMS_SUMOFPADS_H
#define FUSION_LIB_TRANSFORMS_SUMOFPADS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"

namespace fusion {

/// The gradients of a tensor's slices are padded, and then added one by one,
/// which takes all of the tensor for each. Where they don't overlap, they are
/// the parts of a concat.
llvm::LogicalResult joinPads(mlir::arith::AddFOp op,
                             mlir::PatternRewriter &rewriter);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SUMOFPADS_H
