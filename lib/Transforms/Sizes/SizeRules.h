#ifndef FUSION_LIB_TRANSFORMS_SIZES_SIZERULES_H
#define FUSION_LIB_TRANSFORMS_SIZES_SIZERULES_H

#include "SizeSolver.h"

namespace fusion {

/// What a result's type says of each axis: nothing, if it is a plain `?`.
using DeclaredSizes = llvm::SmallVector<std::optional<Size>, 4>;

/// The formulas of `op`'s results, whose first is `declared`. All operands have
/// theirs. `solver` is told how those must relate. There are none for an op
/// without a rule, which needs static shapes.
llvm::FailureOr<llvm::SmallVector<Sizes, 1>>
inferSizes(mlir::Operation *op, const DeclaredSizes &declared,
           SizeSolver &solver);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SIZES_SIZERULES_H
