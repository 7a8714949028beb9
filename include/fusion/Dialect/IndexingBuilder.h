// Gathers and scatters, for decompositions and gradients.

#ifndef FUSION_DIALECT_INDEXINGBUILDER_H
#define FUSION_DIALECT_INDEXINGBUILDER_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {

/// The places of a tensor that some indices choose.
struct Selection {
  /// Those of a gather, a scatter or a `put`.
  static Selection of(mlir::Operation *op);

  /// The sizes of what is chosen from a tensor of `sizes`.
  Sizes getSizes(llvm::ArrayRef<Size> sizes) const;
  /// How many indices each line along the axis has.
  Size getCount() const {
    return isAlong ? sizeOf(indices, axis) : countOf(indices);
  }

  Expr gather(Expr x) const;
  Expr scatter(ScatterKind kind, Expr x, Expr updates) const;
  /// The internal ops for those two.
  Expr take(Expr x) const;
  Expr put(ScatterKind kind, Expr x, Expr updates) const;

  /// `values`, which has the indices' shape, for each chosen element of `x`.
  Expr spread(Expr values, mlir::Value x) const;
  /// Which indices lie on an axis of `size`.
  Expr isValid(ExprBuilder &b, const Size &size) const;
  /// For each index, its place among those of its line.
  Expr enumerate(ExprBuilder &b) const;
  /// For each index, the place of the last that is equal to it, on an axis of
  /// `size`. A bad index has -1.
  Expr findLast(ExprBuilder &b, const Size &size) const;

  mlir::Value indices;
  /// Counted from the first.
  int64_t axis;
  /// Whether each line has indices of its own.
  bool isAlong;
};

} // namespace fusion

#endif // FUSION_DIALECT_INDEXINGBUILDER_H
