// How types, constants and elementwise ops are written in CUDA.

#ifndef FUSION_LIB_CODEGEN_CUDA_SPELLING_H
#define FUSION_LIB_CODEGEN_CUDA_SPELLING_H

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace fusion {

/// As in "f32" or "e4m3".
llvm::StringRef getShortName(mlir::Type element);

/// A scalar or vector type. `index` is written as `indexType`.
std::string spellType(mlir::Type type, llvm::StringRef indexType);

/// A float or integer with exactly `value`'s bits, and its type.
std::string spellLiteral(mlir::TypedAttr value);

/// The prelude's functions that together compute an elementwise op, the one
/// that takes the operands first.
llvm::SmallVector<std::string, 2> spellFunctions(mlir::Operation *op);

/// The prelude's function for one step of a reduction. `kind` is upstream's
/// name for it.
std::string spellCombiner(llvm::StringRef kind, mlir::Type element);

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_SPELLING_H
