// The statistics of a norm's rows, in the type that composites compute in.

#ifndef FUSION_DIALECTS_ROWMEANS_H
#define FUSION_DIALECTS_ROWMEANS_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {

struct Mean {
  /// Of a constant row, exactly its value.
  Expr rounded;
  /// What rounding took, unless the data is too coarse for that to show.
  std::optional<Expr> residual;
};

/// Means along one axis. They overflow only if their values do, and a row whose
/// elements all lie close together loses nothing to the rounding of its sum.
class RowMeans {
public:
  /// `data` gives the shape, and the type from which the rows were widened.
  RowMeans(mlir::Value data, int64_t axis);

  Mean getMean(Expr x) const;
  Expr getMeanSquare(Expr x) const;

private:
  /// The row's length, a power of two that makes each term small enough for
  /// the sum to fit, their product, and its inverse.
  enum class Factor { Length, Share, Weight, InverseWeight };

  /// In the type of `like`.
  Expr get(Factor factor, Expr like) const;
  Expr sum(Expr x) const;
  Expr getPlainMean(Expr x) const;
  Mean getMeanByHalves(Expr x) const;
  Mean getMeanInTwoPasses(Expr x) const;

  mlir::FloatType element;
  int64_t axis;
  Size length;
  /// How many bits a sum may be longer than its terms.
  int lengthBits;
};

} // namespace fusion

#endif // FUSION_DIALECTS_ROWMEANS_H
