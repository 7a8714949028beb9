// What LLVM has no exact, or no fast, vector code for, in ops that it has.

#ifndef FUSION_LIB_CODEGEN_CPU_EXPANSIONS_H
#define FUSION_LIB_CODEGEN_CPU_EXPANSIONS_H

#include "Lanes.h"
#include "fusion/Target/Target.h"

namespace fusion::cpu {

/// Whether `element` is a float that is only stored, and computed with in f32.
inline bool isNarrowFloat(mlir::Type element) {
  return llvm::isa<mlir::FloatType>(element) &&
         element.getIntOrFloatBitWidth() < 32;
}

/// Converts among float types, rounding once, to nearest even.
Lanes convertFloat(Lanes x, mlir::Type element);

/// The same to bf16, for an f32 that is no NaN with bits in its low half.
Lanes roundNumberToBf16(Lanes x);

// Each of these builds what stands for `op`, or returns null if `op` is not of
// its kind or may stay.

/// Casts to and from floats, with `fusion.saturate`, `encode` and `decode`.
mlir::Value expandCast(Emitter &e, mlir::Operation *op);
/// The fused multiply-add of narrow floats.
mlir::Value expandNarrowFma(Emitter &e, mlir::math::FmaOp op);
/// Divisions and shifts, which get a result for all operands and never trap.
mlir::Value expandIntegerOp(Emitter &e, mlir::Operation *op);
/// Elementary functions of f32 and f64.
mlir::Value expandFunction(Emitter &e, mlir::Operation *op);
mlir::Value expandPhilox(Emitter &e, PhiloxOp op);
mlir::Value expandWords(Emitter &e, MultiplyWordsOp op,
                        const CpuTarget &target);

/// On a kernel: the argument that is 0 where its non-temporal stores should be
/// ordinary ones.
constexpr llvm::StringLiteral bypassArgumentAttrName = "fusion.bypass_argument";

/// Builds what stands for a masked access that `target` lacks, or for a
/// non-temporal store, which needs alignment. Such a `op` is erased.
void expandAccess(Emitter &e, mlir::Operation *op, const CpuTarget &target);

/// Divides the inner loops whose iterations are long chains of instructions.
/// What that makes dead stays.
void splitLongChains(mlir::Operation *root);

/// An array at the start of the function that `e` builds in.
mlir::Value allocateOnStack(Emitter &e, int64_t count, mlir::Type element);
/// The same, aligned to a cache line.
mlir::Value allocateLines(Emitter &e, int64_t count, mlir::Type element);

} // namespace fusion::cpu

#endif // FUSION_LIB_CODEGEN_CPU_EXPANSIONS_H
