// Arranges a dot's axes as a batch of matrices, with as little copying as can
// be.

#ifndef FUSION_LIB_TRANSFORMS_DOTLAYOUT_H
#define FUSION_LIB_TRANSFORMS_DOTLAYOUT_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {

/// A dot's indices, as an einsum names them, slowest first. Those of size 1 are
/// left out.
using Labels = llvm::SmallVector<int64_t, 6>;

class DotLayout {
public:
  /// The first two operands of `dot` pair up by `axes`. `result` is its result,
  /// or a transpose of that.
  DotLayout(mlir::Operation *dot, const DotAxes &axes, mlir::Value result);

  /// A tensor of rank 3, whose batch axis is not its last.
  struct Matrices {
    Expr tensor;
    int64_t batchAxis, freeAxis, contractAxis;
  };
  /// The dot's operand 0 or 1. FP8 is contracted along its last axis.
  Matrices buildOperand(unsigned operand, ExprBuilder &b) const;
  /// Whether operand 1 is to be the left factor.
  bool isSwapped() const { return best.isSwapped; }
  /// `result`, from the product of the matrices.
  Expr buildResult(Expr product) const;

private:
  /// A tensor whose row-major elements are indexed by `labels`.
  struct View {
    mlir::Value value;
    Labels labels;
  };
  /// The order of the labels within each axis of the matrices.
  struct Grouping {
    Labels batch, contract;
    std::array<Labels, 2> free;
    bool isSwapped = false;

    Labels getProductLabels() const;
  };
  /// The batch (0), the free axis (1) and the contracted one (2), slowest
  /// first.
  using Order = std::array<int, 3>;

  Sizes getSizes(const Labels &labels) const;
  std::optional<View> undoTranspose(const View &view) const;
  static Labels arrange(const Grouping &grouping, unsigned operand,
                        Order order);
  /// An order in which the library can read `view` as it lies.
  static std::optional<Order> findOrder(const Grouping &grouping,
                                        unsigned operand, const View &view);
  int64_t countCopiedBytes(const Grouping &grouping) const;
  void chooseGrouping();
  Expr buildTranspose(Expr tensor, const Labels &from, const Labels &to) const;

  /// Of each label.
  Sizes sizes;
  /// Each operand as it lies in memory, then as each transpose of it does.
  std::array<llvm::SmallVector<View, 2>, 2> views;
  View result;
  Grouping best;
};

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_DOTLAYOUT_H
