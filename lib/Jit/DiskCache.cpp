// An entry is a checksum of its key and of all that follows, then its parts,
// each after its size.

#include "DiskCache.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

using namespace fusion;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

static constexpr size_t digestLength = 64;

static std::string frame(StringRef part) {
  return fmt::format("{}:{}", part.size(), std::string_view(part));
}

std::string fusion::computeDigest(llvm::ArrayRef<StringRef> parts) {
  llvm::SHA256 hasher;
  for (StringRef part : parts)
    hasher.update(frame(part));
  return llvm::toHex(hasher.final(), /*LowerCase=*/true);
}

std::string DiskCache::getPath(const std::string &key) const {
  // LLVM's pruning touches only files with this prefix, so a folder that also
  // holds the user's own files is safe.
  return fmt::format("{}/llvmcache-{}", options.folder, key);
}

static bool isTrusted(const std::string &path) {
  fs::file_status status;
  return !fs::status(path, status, /*follow=*/false) &&
         fs::is_regular_file(status) && status.getUser() == geteuid() &&
         !(status.permissions() & (fs::group_write | fs::others_write));
}

std::optional<CacheEntry> DiskCache::load(const std::string &key) const {
  if (options.folder.empty() || !isTrusted(getPath(key)))
    return std::nullopt;
  auto file = llvm::MemoryBuffer::getFile(getPath(key), /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  StringRef contents = (*file)->getBuffer();
  StringRef body = contents.substr(digestLength);
  if (!contents.starts_with(computeDigest({key, body})))
    return std::nullopt;

  CacheEntry output;
  while (!body.empty()) {
    size_t size = 0;
    if (body.consumeInteger(10, size) || !body.consume_front(":"))
      return std::nullopt;
    output.emplace_back(body.substr(0, size));
    body = body.substr(size);
  }
  return output;
}

// Unlike an output, an entry is private, never follows a link, and need not
// wait for the disk: its checksum shows if a crash has damaged it.
std::error_code DiskCache::write(const std::string &key,
                                 StringRef bytes) const {
  if (std::error_code code = fs::create_directories(
          options.folder, /*IgnoreExisting=*/true, fs::owner_all))
    return code;
  std::string temporary =
      getPath(fmt::format("{}.{}.{}", key, getpid(), gettid()));
  int descriptor = -1;
  if (std::error_code code =
          fs::openFileForWrite(temporary, descriptor, fs::CD_CreateNew,
                               fs::OF_None, fs::owner_read | fs::owner_write))
    return code;
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
  stream << bytes;
  stream.close();
  std::error_code code = stream.error();
  stream.clear_error();
  if (!code)
    code = fs::rename(temporary, getPath(key));
  if (code)
    unlink(temporary.c_str());
  return code;
}

void DiskCache::store(const std::string &key, const CacheEntry &output) {
  if (options.folder.empty())
    return;
  std::string body;
  for (const std::string &part : output)
    body += frame(part);
  std::error_code code = write(key, computeDigest({key, body}) + body);
  if (code && options.warn && !hasWarned.exchange(true))
    options.warn(fmt::format("cannot write the kernel cache in '{}': {}",
                             options.folder, code.message()));
}

void DiskCache::prune() const {
  llvm::CachePruningPolicy policy;
  policy.Interval = options.pruneInterval;
  policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizeBytes = options.maxBytes;
  llvm::pruneCache(options.folder, policy);
}
