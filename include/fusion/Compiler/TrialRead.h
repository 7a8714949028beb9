// MLIR's readers trust their input: one damaged byte of bytecode can crash
// them, or keep them busy for ever. So a tool reads a file in a child process
// first. A library must not fork its host, and so cannot do the same.

#ifndef FUSION_COMPILER_TRIALREAD_H
#define FUSION_COMPILER_TRIALREAD_H

#include "fusion/Compiler/Program.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace fusion {

/// Runs `read` in a silent child, with time and memory in proportion to `file`.
/// It is an error only if `read` does not return.
Status tryReadingInChild(llvm::MemoryBufferRef file,
                         llvm::function_ref<void()> read);

/// `Program::parse`, after such a trial.
Result<Program> parseAfterTrial(llvm::MemoryBufferRef file,
                                const std::string &entry);

} // namespace fusion

#endif // FUSION_COMPILER_TRIALREAD_H
