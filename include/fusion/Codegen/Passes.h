// The passes that turn kernels into loops.

#ifndef FUSION_CODEGEN_PASSES_H
#define FUSION_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace fusion {

#define GEN_PASS_DECL
#include "fusion/Codegen/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "fusion/Codegen/Passes.h.inc"

/// On a kernel's function: its schedule, in words.
constexpr llvm::StringLiteral scheduleAttrName = "fusion.schedule";

} // namespace fusion

#endif // FUSION_CODEGEN_PASSES_H
