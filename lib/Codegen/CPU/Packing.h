// What packing any operand of products takes.

#ifndef FUSION_LIB_CODEGEN_CPU_PACKING_H
#define FUSION_LIB_CODEGEN_CPU_PACKING_H

#include "../Evaluator.h"

namespace fusion::cpu {

/// How many lines ahead of its packing a thread asks for memory.
constexpr int64_t linesAhead = 8;

/// Where a prefetch puts a line, as LLVM numbers it.
enum class Cache { Second = 2, First = 3 };

/// Asks for the cache lines of `lanes` elements of an operand's `wanted`
/// stores. They start where `at` is, which has one lane.
void prefetchLoads(Emitter &e, Evaluator &at, const KernelForm &operand,
                   llvm::ArrayRef<Store> wanted, int64_t lanes, Cache cache);

/// From `load(i)`, a piece of each of a vector's worth of lines, makes a vector
/// for each of a piece's `side` words.
llvm::SmallVector<mlir::Value>
turn(Emitter &e, int64_t lanes, int64_t side,
     llvm::function_ref<mlir::Value(int64_t)> load);

} // namespace fusion::cpu

#endif // FUSION_LIB_CODEGEN_CPU_PACKING_H
