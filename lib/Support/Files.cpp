#include "fusion/Support/Files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <random>

using namespace fusion;
namespace fs = std::filesystem;

namespace {
/// Where a path leads once its symbolic links are followed.
struct Destination {
  fs::path path;
  /// Set if the path names one of our open files, as /dev/stdout does.
  std::optional<int> descriptor;
  /// Set if the file exists.
  std::optional<mode_t> mode;

  bool isReplaceable() const { return !mode || S_ISREG(*mode); }
};
} // namespace

static Error makeWriteError(const std::string &path, int code) {
  return makeError("cannot write '{}': {}", path, std::strerror(code));
}

static std::optional<int> getDescriptorNamedBy(const fs::path &path) {
  std::error_code ignored;
  std::string name = path.filename();
  int descriptor = -1;
  std::from_chars(name.data(), name.data() + name.size(), descriptor);
  if (descriptor < 0 ||
      !fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
    return std::nullopt;
  return descriptor;
}

static Result<Destination> findDestination(const std::string &path) {
  constexpr int maxLinks = 40;
  if (path.empty())
    return makeWriteError(path, ENOENT);
  // The leading dot gives a bare file name a parent.
  fs::path current = fs::path(".") / path;
  for (int links = 0; links < maxLinks; ++links) {
    if (std::optional<int> descriptor = getDescriptorNamedBy(current))
      return Destination{current, descriptor};
    struct stat status{};
    if (lstat(current.c_str(), &status) != 0) {
      if (errno != ENOENT)
        return makeWriteError(path, errno);
      return Destination{current};
    }
    if (S_ISDIR(status.st_mode))
      return makeWriteError(path, EISDIR);
    if (!S_ISLNK(status.st_mode)) {
      // A rename would get around a file's write protection.
      if (access(current.c_str(), W_OK) != 0)
        return makeWriteError(path, errno);
      return Destination{current, std::nullopt, status.st_mode};
    }
    std::error_code code;
    current = current.parent_path() / fs::read_symlink(current, code);
    if (code)
      return makeWriteError(path, code.value());
  }
  return makeWriteError(path, ELOOP);
}

// These three return 0 or an `errno` code.

static int writeAll(int descriptor, std::span<const std::string_view> pieces) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      ssize_t written = write(descriptor, piece.data(), piece.size());
      if (written >= 0)
        piece.remove_prefix(written);
      else if (errno != EINTR)
        return errno;
    }
  }
  return 0;
}

static int writeInPlace(const Destination &destination,
                        std::span<const std::string_view> pieces) {
  int descriptor = open(destination.path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0)
    return errno;
  int code = writeAll(descriptor, pieces);
  return close(descriptor) != 0 && !code ? errno : code;
}

static int replace(const Destination &destination,
                   std::span<const std::string_view> pieces) {
  std::random_device random;
  fs::path temporary = destination.path.parent_path() /
                       fmt::format(".fusion-{:08x}{:08x}", random(), random());
  int descriptor =
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0)
    return errno;
  // Some file systems have no permissions; the contents matter more.
  if (destination.mode)
    (void)fchmod(descriptor, *destination.mode & 0777);
  int code = writeAll(descriptor, pieces);
  // A full disk may show only when the data is flushed.
  if (!code && fdatasync(descriptor) != 0 && errno != EINVAL)
    code = errno;
  if (close(descriptor) != 0 && !code)
    code = errno;
  if (!code && rename(temporary.c_str(), destination.path.c_str()) != 0)
    code = errno;
  if (code)
    unlink(temporary.c_str());
  return code;
}

Status fusion::writeFileAtomically(const std::string &path,
                                   std::span<const std::string_view> pieces) {
  Result<Destination> destination = findDestination(path);
  FUSION_TRY(destination);
  int code = 0;
  if (destination->descriptor)
    code = writeAll(*destination->descriptor, pieces);
  else if (destination->isReplaceable())
    code = replace(*destination, pieces);
  else
    code = writeInPlace(*destination, pieces);
  if (code)
    return makeWriteError(path, code);
  return {};
}

Status fusion::writeFileAtomically(const std::string &path,
                                   std::string_view bytes) {
  return writeFileAtomically(path, std::span(&bytes, 1));
}

Status fusion::checkWritable(const std::string &path) {
  Result<Destination> destination = findDestination(path);
  FUSION_TRY(destination);
  if (!destination->descriptor && destination->isReplaceable() &&
      access(destination->path.parent_path().c_str(), W_OK | X_OK) != 0)
    return makeWriteError(path, errno);
  return {};
}
