#include "fusion/Support/Memory.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <limits>
#include <optional>

using namespace fusion;

/// The number after `key` on one of a file's lines, or the file's first word if
/// there is no key.
static std::optional<uint64_t> readCounter(const std::string &path,
                                           std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    // A stream would follow the host's locale, where a space may group digits.
    size_t start = line.find_first_not_of(' ', key.size());
    uint64_t value = 0;
    if (line.starts_with(key) && start != std::string::npos &&
        std::from_chars(&line[start], line.data() + line.size(), value).ec ==
            std::errc())
      return value;
  }
  return std::nullopt;
}

static uint64_t getAvailableMemory() {
  uint64_t available = std::numeric_limits<uint64_t>::max();
  if (auto kibibytes = readCounter("/proc/meminfo", "MemAvailable:"))
    available = *kibibytes * 1024;

  // A container's limit, under version 2 and version 1 of control groups.
  // Cached files don't count as used, since they are evicted on demand.
  const std::array<std::array<std::string, 3>, 2> groups = {{
      {"/sys/fs/cgroup/", "memory.max", "anon "},
      {"/sys/fs/cgroup/memory/", "memory.limit_in_bytes", "total_rss "},
  }};
  for (const auto &[folder, limitFile, usedKey] : groups) {
    if (auto limit = readCounter(folder + limitFile)) {
      uint64_t used = readCounter(folder + "memory.stat", usedKey).value_or(0);
      available = std::min(available, *limit - std::min(used, *limit));
    }
  }
  return available;
}

Status fusion::checkFitsInMemory(uint64_t bytes, std::string_view what) {
  // Asking the system takes longer than a small allocation does.
  if (bytes < (16 << 20))
    return {};
  uint64_t available = getAvailableMemory();
  if (bytes <= available)
    return {};
  return makeError("not enough memory for {}: {} is needed, but {} is free",
                   what, formatBytes(bytes), formatBytes(available));
}

std::string fusion::formatBytes(uint64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  const char *prefix = "KMGTPE";
  double amount = static_cast<double>(bytes) / 1024;
  while (amount >= 1024) {
    amount /= 1024;
    ++prefix;
  }
  int decimals = amount < 10 ? 2 : amount < 100 ? 1 : 0;
  return fmt::format("{:.{}f} {}iB", amount, decimals, *prefix);
}

std::string fusion::formatCount(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}
