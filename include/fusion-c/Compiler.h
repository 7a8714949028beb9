// Fusion's C API for compiling programs. The runtime-only library lacks it.

#ifndef FUSION_C_COMPILER_H
#define FUSION_C_COMPILER_H

#include "fusion-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What a callback is given lasts until it returns.
typedef void (*FusionTextCallback)(const char *text, size_t bytes, void *user);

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
  /// Where compiled kernels and programs are kept. Null is where the tools keep
  /// them, and "" is nowhere.
  const char *cacheFolder;
  /// May be null. Once another thread makes it non-zero, no more kernels are
  /// compiled, and the call fails. Since version 2.
  const volatile int32_t *cancel;
  /// May be null. If not, it is as long as `arguments`, and each `?` takes any
  /// size from the one there to the one here, up to 2^48. Since version 2.
  const DLTensor *largestArguments;
  /// May be null. If not, only the variant of those ranges that takes these
  /// arguments is compiled. It takes others that are like them. Since
  /// version 2.
  const DLTensor *exampleArguments;
  /// Who computes dots: "auto", "library" or "generated". Null is "auto". Since
  /// version 2.
  const char *dots;
  /// If not 0, a dot's row has the same bits among any other rows. Since
  /// version 2.
  int64_t batchInvariant;
  /// 1 times other schedules on the device, unless it is simulated, and keeps
  /// the fastest that changes no bit. 2 also tries those that do, and who
  /// computes dots. Since version 2.
  int64_t tune;
  /// May be null. It gets a line for each kernel that has just been tuned.
  /// Since version 2.
  FusionTextCallback onTuned;
  void *onTunedUser;
} FusionCompileOptions;

/// Compiles IR text or bytecode for `device`. `options` may be null. The
/// message of a failure has the diagnostics, with their lines and columns.
FusionStatus fusionCompile(const void *source, size_t bytes,
                           const FusionDevice *device,
                           const FusionCompileOptions *options,
                           FusionProgram **program);

// The rest came with version 2.

typedef void (*FusionTensorCallback)(const DLTensor *tensor, void *user);

/// Checks a program, and describes each of its arguments in turn, with -1 for a
/// `?`. Of the options it reads `sourceName` and `entry`.
FusionStatus fusionDescribeSource(const void *source, size_t bytes,
                                  const FusionCompileOptions *options,
                                  FusionTensorCallback onArgument, void *user);

/// Describes each result in turn, for the shapes of `options->arguments`. It
/// compiles nothing.
FusionStatus fusionDescribeResults(const void *source, size_t bytes,
                                   const FusionCompileOptions *options,
                                   FusionTensorCallback onResult, void *user);

typedef void (*FusionIndexCallback)(int64_t index, void *user);

/// For those shapes, gives IR with `@forward` and `@backward`, as
/// `--fusion-split-vjp` makes them for the arguments `wrt`, but that `@forward`
/// returns none of its arguments as residuals. `onResidual` is told, for each
/// one that `@backward` takes, which argument it is, or -1 for a result.
FusionStatus fusionSplitVjp(const void *source, size_t bytes,
                            const FusionCompileOptions *options,
                            const int64_t *wrt, size_t wrtCount,
                            FusionTextCallback onText,
                            FusionIndexCallback onResidual, void *user);

/// Gives the CUDA C++ of all kernels, for an architecture such as "sm_90".
FusionStatus fusionEmitCuda(const void *source, size_t bytes,
                            const char *architecture,
                            const FusionCompileOptions *options,
                            FusionTextCallback onText, void *user);

/// Gives the JSON that `fusion-run --report` writes. With ranges, that is for
/// the shapes of `arguments`; otherwise those may be left out.
FusionStatus fusionGetReport(const FusionExecutable *executable,
                             const DLTensor *arguments, size_t argumentCount,
                             FusionTextCallback onText, void *user);

#ifdef __cplusplus
}
#endif

#endif // FUSION_C_COMPILER_H
