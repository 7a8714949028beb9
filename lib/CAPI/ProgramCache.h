// Whole programs, kept beside their kernels. Fusing a model takes seconds, even
// if none of its kernels is new.

#ifndef FUSION_LIB_CAPI_PROGRAMCACHE_H
#define FUSION_LIB_CAPI_PROGRAMCACHE_H

#include "fusion/Compiler/Compiler.h"

namespace fusion::capi {

/// As `compile`, unless this build of the library has done so before. `origin`
/// is all that `program` was made from.
Result<Package> recallOrCompile(llvm::ArrayRef<llvm::StringRef> origin,
                                const Program &program,
                                const CompileRequest &request,
                                const Target &target, KernelCompiler &compiler);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_PROGRAMCACHE_H
