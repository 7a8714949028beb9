// From a program to a handle, for both the C and the C++ API.

#ifndef FUSION_LIB_CAPI_COMPILE_H
#define FUSION_LIB_CAPI_COMPILE_H

#include "Handles.h"

#include "fusion/Compiler/Compiler.h"

namespace fusion::capi {

/// Without a `cacheFolder`, kernels are kept where the tools keep them. With
/// an `origin`, as `recallOrCompile` takes it, so is the whole program.
Result<std::unique_ptr<FusionProgram>>
compileToHandle(const Program &program, const CompileRequest &request,
                const Target &target,
                const std::optional<std::string> &cacheFolder,
                const volatile int32_t *cancel = nullptr,
                llvm::ArrayRef<llvm::StringRef> origin = {});

/// The range from each size of `least` to that of `most`, for arguments that
/// `program` declares so.
Result<std::vector<ShapeRange>>
getRanges(const Program &program,
          const std::vector<std::vector<int64_t>> &least,
          const std::vector<std::vector<int64_t>> &most);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_COMPILE_H
