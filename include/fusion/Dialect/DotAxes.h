// Which axes of a dot's operands pair up.

#ifndef FUSION_DIALECT_DOTAXES_H
#define FUSION_DIALECT_DOTAXES_H

#include "fusion/Dialect/Shapes.h"

namespace fusion {

using Axes = llvm::SmallVector<int64_t, 4>;

struct DotAxes {
  /// One operand's axes, in the order in which they pair with the other's.
  struct Side {
    Axes batch, contract;

    /// The other axes of `operand`, ascending.
    Axes getFree(mlir::Value operand) const;
  };

  /// The axes as `op` names them, counted from its operands' first.
  static DotAxes normalize(mlir::Operation *op, llvm::ArrayRef<int64_t> aBatch,
                           llvm::ArrayRef<int64_t> bBatch,
                           llvm::ArrayRef<int64_t> aContract,
                           llvm::ArrayRef<int64_t> bContract);

  /// The batch, the rest of `aValue`, then the rest of `bValue`.
  Shape getResultShape(mlir::Value aValue, mlir::Value bValue) const;
  Sizes getResultSizes(llvm::ArrayRef<Size> aSizes,
                       llvm::ArrayRef<Size> bSizes) const;

  Side a, b;
};

} // namespace fusion

#endif // FUSION_DIALECT_DOTAXES_H
