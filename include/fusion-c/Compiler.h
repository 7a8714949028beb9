// Fusion's C API for compiling programs. The runtime-only library lacks it.

#ifndef FUSION_C_COMPILER_H
#define FUSION_C_COMPILER_H

#include "fusion-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct FusionCompileOptions {
  size_t structSize;
  /// What diagnostics call the source. May be null.
  const char *sourceName;
  /// The function to compile. Null is `@main`, or else the only public one.
  const char *entry;
  /// One for each argument, of which only `dtype`, `ndim` and `shape` are read.
  /// May be left out if no argument has a `?`.
  const DLTensor *arguments;
  size_t argumentCount;
  /// Where compiled kernels are kept. Null is where the tools keep them, and ""
  /// is nowhere.
  const char *cacheFolder;
} FusionCompileOptions;

/// Compiles IR text or bytecode for `device`. `options` may be null. The
/// message of a failure has the diagnostics, with their lines and columns.
FusionStatus fusionCompile(const void *source, size_t bytes,
                           const FusionDevice *device,
                           const FusionCompileOptions *options,
                           FusionProgram **program);

#ifdef __cplusplus
}
#endif

#endif // FUSION_C_COMPILER_H
