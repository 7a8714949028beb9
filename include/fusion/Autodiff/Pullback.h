// Reverse-mode differentiation of one block.

#ifndef FUSION_AUTODIFF_PULLBACK_H
#define FUSION_AUTODIFF_PULLBACK_H

#include "fusion/Dialect/ExprBuilder.h"

namespace fusion {
class Pullback;
} // namespace fusion

#include "fusion/Autodiff/Interfaces.h.inc"

namespace fusion {

/// Attaches the rules of our own ops and of upstream's elementwise ones.
void registerGradientRules(mlir::DialectRegistry &registry);

/// What a gradient rule works with. A rule is the mathematics alone: what it
/// builds for an operand that needs no gradient is dropped.
class Pullback {
public:
  /// Appends to `body`, which has been specialized, the gradients of
  /// the arguments `wrt`, given `cotangents`, which may be null, for the
  /// leading results.
  static llvm::FailureOr<llvm::SmallVector<mlir::Value>>
  build(mlir::Block &body, llvm::ArrayRef<int64_t> wrt,
        mlir::ValueRange cotangents);

  ExprBuilder &getBuilder() { return builder; }
  Expr wrap(mlir::Value primal) { return builder.wrap(primal); }
  Expr widen(mlir::Value primal) { return builder.widen(primal); }

  /// Whether `primal` depends on an argument in `wrt`.
  bool isActive(mlir::Value primal) const { return active.contains(primal); }
  bool hasCotangent(mlir::Value primal) const {
    return cotangents.contains(primal) || slices.contains(primal);
  }
  /// In `primal`'s type. Zeros if nothing has reached it.
  Expr cotangent(mlir::Value primal);
  /// Rounds `gradient` to `primal`'s type, and adds it to its cotangent.
  void accumulate(mlir::Value primal, mlir::Value gradient);

  /// The same for the cotangent of a slice, which is `primal` at `from`,
  /// `from + step`, ... of `axis`.
  void accumulateSlice(mlir::Value primal, Expr gradient, int64_t axis,
                       const Size &from, int64_t step);

  /// The error for a gradient that must pass through `op`, and cannot.
  static llvm::LogicalResult refuse(mlir::Operation *op);

private:
  explicit Pullback(mlir::Block &body) : builder(body.getTerminator()) {}
  llvm::LogicalResult findActive(mlir::Block &body);
  llvm::LogicalResult pullBack(mlir::Operation *op);
  void addSlices(mlir::Value primal);

  struct Slice {
    /// With zeros around it.
    mlir::Value padded;
    /// Where it starts and ends, as far as that can be told.
    int64_t begin, end;
  };

  ExprBuilder builder;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseMap<mlir::Value, mlir::Value> cotangents;
  /// What is yet to be added to those.
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Slice, 2>> slices;
};

} // namespace fusion

#endif // FUSION_AUTODIFF_PULLBACK_H
