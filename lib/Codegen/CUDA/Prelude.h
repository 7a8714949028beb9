#ifndef FUSION_LIB_CODEGEN_CUDA_PRELUDE_H
#define FUSION_LIB_CODEGEN_CUDA_PRELUDE_H

#include "llvm/ADT/StringRef.h"

namespace fusion {

/// The definitions from Prelude.cuh that `code` needs.
std::string getPreludeFor(llvm::StringRef code);

/// Whether a variable called `name` would clash with C++, CUDA or the prelude.
bool isReservedName(llvm::StringRef name);

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_PRELUDE_H
