// A set of byte offsets, at one bit for each byte.

#ifndef FUSION_SIMULATOR_MACHINE_BYTESET_H
#define FUSION_SIMULATOR_MACHINE_BYTESET_H

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace fusion::sim {

class ByteSet {
public:
  ByteSet() = default;
  explicit ByteSet(uint64_t size) : words((size + 63) / 64) {}

  bool hasStorage() const { return !words.empty(); }
  void clear() { std::fill(words.begin(), words.end(), 0); }

  /// These three take one aligned access, which cannot straddle two words.
  bool hasAll(uint64_t offset, unsigned size) const {
    return !(~words[offset / 64] & getMask(offset, size));
  }
  bool hasAny(uint64_t offset, unsigned size) const {
    return words[offset / 64] & getMask(offset, size);
  }
  void insert(uint64_t offset, unsigned size) {
    words[offset / 64] |= getMask(offset, size);
  }

  void assignRange(uint64_t begin, uint64_t end, bool value) {
    for (uint64_t at = begin; at < end; at = getNextWord(at)) {
      uint64_t mask = getMask(at, std::min(end, getNextWord(at)) - at);
      words[at / 64] = value ? words[at / 64] | mask : words[at / 64] & ~mask;
    }
  }

  std::optional<uint64_t> findMissing(uint64_t begin, uint64_t end) const {
    for (uint64_t at = begin; at < end; at = getNextWord(at)) {
      uint64_t mask = getMask(at, std::min(end, getNextWord(at)) - at);
      if (uint64_t missing = ~words[at / 64] & mask)
        return at / 64 * 64 + std::countr_zero(missing);
    }
    return std::nullopt;
  }

private:
  static uint64_t getNextWord(uint64_t offset) { return (offset | 63) + 1; }
  static uint64_t getMask(uint64_t offset, unsigned size) {
    return ~uint64_t{0} >> (64 - size) << offset % 64;
  }

  std::vector<uint64_t> words;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_MACHINE_BYTESET_H
