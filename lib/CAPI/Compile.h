// From a specialized program to a handle, for both the C and the C++ API.

#ifndef FUSION_LIB_CAPI_COMPILE_H
#define FUSION_LIB_CAPI_COMPILE_H

#include "Handles.h"

#include "fusion/Compiler/Compiler.h"

namespace fusion::capi {

/// Without a `cacheFolder`, kernels are kept where the tools keep them.
Result<std::unique_ptr<FusionProgram>>
compileToHandle(const Program &program, const Target &target,
                const std::optional<std::string> &cacheFolder,
                const volatile int32_t *cancel = nullptr);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_COMPILE_H
