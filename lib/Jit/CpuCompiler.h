// Compiles loops in upstream's dialects to an object file, with LLVM.

#ifndef FUSION_LIB_JIT_CPUCOMPILER_H
#define FUSION_LIB_JIT_CPUCOMPILER_H

#include "fusion/Support/Result.h"

namespace fusion {

struct CpuProcessor;

void initializeNativeTarget();

/// Text that differs between any two compilers whose code does.
std::string getCpuCompilerVersion();

/// `text` defines one function, which the object calls `entry`. May be called
/// from many threads at once.
Result<std::string> compileToObject(const std::string &text,
                                    const std::string &entry,
                                    const CpuProcessor &processor);

} // namespace fusion

#endif // FUSION_LIB_JIT_CPUCOMPILER_H
