// Compiles kernels, with NVRTC or LLVM, and remembers the results.

#ifndef FUSION_JIT_KERNELCOMPILER_H
#define FUSION_JIT_KERNELCOMPILER_H

#include "fusion/Runtime/Plan.h"
#include "fusion/Support/Result.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace fusion {

struct KernelSource {
  /// The name of an `extern "C" __global__` function in the text. If it is
  /// empty, the image has code but no register counts.
  std::string entry;
  std::string text;
};

/// A CPU, as LLVM spells it.
struct CpuProcessor {
  std::string name;
  std::string features;
};

struct KernelCacheOptions {
  /// Where compiled kernels are kept between runs. Empty means nowhere.
  std::string folder;
  /// Past this size, the entries that were used longest ago are removed.
  uint64_t maxBytes = uint64_t{512} << 20;
  /// The size is checked no more often, since that visits every entry.
  std::chrono::seconds pruneInterval{10};
  /// Told, once, if the folder can't be written. May be empty.
  std::function<void(const std::string &)> warn;

  /// `$FUSION_CACHE_DIR`, or else `fusion` in the user's cache folder, with
  /// warnings on standard error.
  static KernelCacheOptions getDefault();
};

/// Many threads may use one compiler, and many processes one cache folder.
class KernelCompiler {
public:
  KernelCompiler() : KernelCompiler(KernelCacheOptions::getDefault()) {}
  /// Once `isCancelled` holds, on any thread, no kernel is begun.
  explicit KernelCompiler(
      KernelCacheOptions options,
      std::function<bool()> isCancelled = [] { return false; });
  ~KernelCompiler();

  /// Fails if NVRTC is missing or too old.
  static Result<std::string> getNvrtcVersion();

  /// One image for each source. Different texts are compiled in parallel, and
  /// each at most once. `architecture` is 90 for sm_90.
  Result<std::vector<KernelImage>>
  compile(const std::vector<KernelSource> &sources, int architecture);

  /// The same for a CPU. Each text is a module that `--fusion-expand-for-cpu`
  /// has left with one kernel, and its image gets an entry of its own.
  Result<std::vector<KernelImage>>
  compileForCpu(const std::vector<KernelSource> &sources,
                const CpuProcessor &processor);

  /// A text that is kept in the cache beside the kernels, under a list of
  /// others.
  std::optional<std::string> recall(llvm::ArrayRef<llvm::StringRef> key) const;
  void remember(llvm::ArrayRef<llvm::StringRef> key, const std::string &text);

  bool isCancelled() const;

  /// How many times NVRTC has run.
  int getCompilationCount() const;
  /// The time that those runs took, summed over the threads.
  double getCompilationMs() const;
  /// How many times LLVM has run.
  int getCpuCompilationCount() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace fusion

#endif // FUSION_JIT_KERNELCOMPILER_H
