#ifndef FUSION_LIB_CODEGEN_LAUNCH_H
#define FUSION_LIB_CODEGEN_LAUNCH_H

#include "fusion/Dialect/Ops.h"

namespace fusion {

/// A launch of `function` before `kernel`, with what other passes have noted on
/// that. `sizes` are the blocks, the threads, and then the scalars.
LaunchOp createLaunch(KernelOp kernel, mlir::Location loc,
                      mlir::SymbolRefAttr function, mlir::ValueRange inputs,
                      mlir::TypeRange results, llvm::ArrayRef<Size> sizes);

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_LAUNCH_H
