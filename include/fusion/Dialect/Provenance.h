// What a location remembers of the source: the op that the user wrote, and the
// names of its results. Generated code and reports cite both.

#ifndef FUSION_DIALECT_PROVENANCE_H
#define FUSION_DIALECT_PROVENANCE_H

#include "mlir/IR/Operation.h"

namespace fusion {

/// `loc`, with `names` for an op's results or a block's argument.
mlir::Location withValueNames(mlir::Location loc,
                              llvm::ArrayRef<llvm::StringRef> names);

/// The name of `value` in the source or in a decomposition. May be empty.
llvm::StringRef getValueName(mlir::Value value);

/// Names `value`, if it is the only result of its op.
void setValueName(mlir::Value value, llvm::StringRef name);

/// `loc`, without names, for an op that reports `name` as its source op.
mlir::Location withSourceOp(mlir::Location loc, llvm::StringRef name);

/// The location for ops that take `op`'s place. They then report `op`'s source
/// op as theirs, and have no names.
mlir::Location getExpansionLoc(mlir::Operation *op);

/// The op that the user wrote, as in "layer_norm", "gelu" or "addf".
llvm::StringRef getSourceOpName(mlir::Operation *op);

/// Where the user wrote it. May be null.
mlir::FileLineColLoc getSourcePosition(mlir::Location loc);

/// As in "gelu at model.mlir:12", with the file's name but not its folder.
std::string describeSourceOp(mlir::Operation *op);

} // namespace fusion

#endif // FUSION_DIALECT_PROVENANCE_H
