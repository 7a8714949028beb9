// A function for ranges of sizes, as a few that each take a part of them.

#ifndef FUSION_TRANSFORMS_VARIANTS_H
#define FUSION_TRANSFORMS_VARIANTS_H

#include "fusion/Dialect/Shapes.h"
#include "fusion/Target/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

struct VariantRequest {
  /// One for each argument.
  std::vector<ShapeRange> ranges;
  /// If given, only the variant that takes these shapes is made. It is the same
  /// for all shapes that it takes.
  std::optional<std::vector<std::vector<int64_t>>> example;
  /// With this, `fusion.vjp` ops are expanded, and there are also variants that
  /// only make the target's kernels faster.
  std::optional<Target> target;
};

struct Variant {
  /// Specialized, and in no module.
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  /// For each size that has a compilation of its own, why.
  std::vector<std::string> pins;
};

/// The most general comes first. No two take the same sizes, and the sizes that
/// none takes are ones that `function` refuses.
llvm::FailureOr<std::vector<Variant>>
makeVariants(mlir::func::FuncOp function, const VariantRequest &request);

/// Whether `function` is a variant already.
bool isVariant(mlir::func::FuncOp function);

} // namespace fusion

#endif // FUSION_TRANSFORMS_VARIANTS_H
