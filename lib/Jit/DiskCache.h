// The compilers' outputs, kept in a folder with a file for each.

#ifndef FUSION_LIB_JIT_DISKCACHE_H
#define FUSION_LIB_JIT_DISKCACHE_H

#include "fusion/Jit/KernelCompiler.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <atomic>
#include <optional>

namespace fusion {

/// The SHA-256 of a list of strings, in hexadecimal.
std::string computeDigest(llvm::ArrayRef<llvm::StringRef> parts);

/// The files that one compilation gives.
using CacheEntry = std::vector<std::string>;

/// Nothing that goes wrong here is an error, since we can always compile again.
class DiskCache {
public:
  explicit DiskCache(KernelCacheOptions options)
      : options(std::move(options)) {}

  /// Nothing if the entry is missing, damaged, or could have been written by
  /// another user. `key` is a digest.
  std::optional<CacheEntry> load(const std::string &key) const;
  void store(const std::string &key, const CacheEntry &output);
  /// Removes entries until the folder is within its size.
  void prune() const;

private:
  std::string getPath(const std::string &key) const;
  std::error_code write(const std::string &key, llvm::StringRef bytes) const;

  KernelCacheOptions options;
  std::atomic<bool> hasWarned = false;
};

} // namespace fusion

#endif // FUSION_LIB_JIT_DISKCACHE_H
