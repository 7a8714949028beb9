// What a program's file goes through before MLIR's parser sees it.

#ifndef FUSION_COMPILER_SOURCE_H
#define FUSION_COMPILER_SOURCE_H

#include "fusion/Support/Result.h"
#include "llvm/Support/MemoryBuffer.h"

namespace fusion {

/// "-" is standard input.
Result<std::unique_ptr<llvm::MemoryBuffer>>
readSourceFile(const std::string &path);

/// A copy of `contents` in UTF-8, without a byte-order mark. Text that nests
/// too deeply is refused: MLIR parses and prints by recursion, and would run
/// out of stack.
Result<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(llvm::StringRef contents, llvm::StringRef name);

} // namespace fusion

#endif // FUSION_COMPILER_SOURCE_H
