#ifndef FUSION_DIALECT_ATTENTIONBUILDER_H
#define FUSION_DIALECT_ATTENTIONBUILDER_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {

/// The formulas of attention and of its gradients. By itself it spells their
/// sums as dots, which store all scores but can be differentiated again.
class AttentionBuilder {
public:
  /// If it `isInvariant`, a mask gives the same bits as a bias that is 0 or
  /// -inf.
  AttentionBuilder(AttentionOpInterface op, ExprBuilder &b,
                   bool isInvariant = false)
      : op(op), b(b), isInvariant(isInvariant) {}
  virtual ~AttentionBuilder() = default;

  /// The values that can replace the op.
  llvm::SmallVector<mlir::Value> build();

protected:
  struct Average {
    Expr y, lse;
  };

  /// The product of each query's line of `rows` with each key's of `keys`.
  virtual Expr multiply(mlir::Value rows, mlir::Value keys);
  /// The average of the values by `softmax(scale * scores) * factors`.
  virtual Average average(Expr scores, double scale,
                          std::optional<Expr> factors);
  /// The weights for these logarithms.
  virtual Expr exponentiate(Expr logs);
  virtual Expr sumOverKeys(Expr weights, mlir::Value keys);
  virtual Expr sumOverQueries(Expr weights, mlir::Value rows);

  /// The exponentials of `logs`, less their largest along `axis`; the factor
  /// that makes them sum to 1; and the logarithm of their true sum.
  struct Softmax {
    Expr weights, inverse, lse;
  };
  static Softmax takeSoftmax(Expr logs, int64_t axis);

  /// Batch, heads, queries and keys.
  Sizes getScoreSizes();
  mlir::Type getSumType() { return getComputeType(elementTypeOf(op.getQ())); }

  AttentionOpInterface op;
  ExprBuilder &b;

private:
  llvm::SmallVector<mlir::Value> buildForward();
  llvm::SmallVector<mlir::Value> buildBackward(AttentionBackwardOp backward);

  /// Nothing if it depends on a depth that is not known yet.
  std::optional<double> getStaticScale();
  Expr getScale(Expr like);
  /// The scores of `products`. `capped` gets their `tanh`, if there is a cap.
  Expr finishScores(Expr products, std::optional<Expr> &capped);
  std::optional<Expr> drawFactors(Expr like);

  Expr groupHeads(Expr rows);
  Expr getPositions(mlir::Value like, int64_t axis);
  Expr getLengths(mlir::Value like);
  Expr clearUnused(mlir::Value keys);
  Expr hide(Expr logs);

  bool isInvariant;
};

} // namespace fusion

#endif // FUSION_DIALECT_ATTENTIONBUILDER_H
