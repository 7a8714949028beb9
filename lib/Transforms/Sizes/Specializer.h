// Gives every tensor of a function its sizes, as numbers or as formulas.

#ifndef FUSION_LIB_TRANSFORMS_SIZES_SPECIALIZER_H
#define FUSION_LIB_TRANSFORMS_SIZES_SPECIALIZER_H

#include "SizeRules.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

class Specializer {
public:
  /// Without a `picker`, the function stays right for all sizes.
  explicit Specializer(VariantPicker *picker = nullptr) : solver(picker) {}

  /// Inlines `function`'s calls, and gives it `arguments`.
  llvm::LogicalResult run(mlir::func::FuncOp function,
                          llvm::ArrayRef<Sizes> arguments);
  /// Writes what `solver` has concluded since into that function's types.
  llvm::LogicalResult finish(mlir::func::FuncOp function);

  SizeSolver solver;

private:
  class Scope;
  bool hasFormulas = false;
};

/// A symbol for each size of `ranges` that is not a single one.
llvm::SmallVector<Sizes> getSymbols(llvm::ArrayRef<ShapeRange> ranges);

/// The ranges that `function`'s types allow its arguments.
std::vector<ShapeRange> getDeclaredRanges(mlir::func::FuncOp function);

/// A temporary copy of `function`, beside it, specialized for `arguments`.
llvm::FailureOr<mlir::OwningOpRef<mlir::func::FuncOp>>
cloneSpecialized(mlir::func::FuncOp function, llvm::ArrayRef<Sizes> arguments);

/// Gives a specialized function the plain `?`s of `type`, through casts.
void hideNames(mlir::func::FuncOp function, mlir::FunctionType type);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SIZES_SPECIALIZER_H
