// Allocations and variables, with what the checks know about their bytes.

#ifndef FUSION_SIMULATOR_MACHINE_MEMORY_H
#define FUSION_SIMULATOR_MACHINE_MEMORY_H

#include "Error.h"
#include "Machine/Races.h"

#include <cstdlib>
#include <span>
#include <unordered_map>

namespace fusion::sim {

/// One allocation or variable.
struct Region {
  /// Holds `copies` of the contents, for variables that each thread has.
  Region(std::string name, Space space, uint64_t base, uint64_t size,
         unsigned copies = 0);

  bool contains(uint64_t address, uint64_t bytes) const {
    return bytes <= size && address - base <= size - bytes;
  }
  /// Storage keeps an address's alignment, which ByteSet relies on.
  uint64_t getIndex(uint64_t address, unsigned thread = 0) const {
    return address - base + base % maxAccessBytes + thread * threadStride;
  }
  /// Gives, for example, "offset 16 of shared variable 'tile' (64 bytes)".
  std::string describe(uint64_t address) const;

  static constexpr unsigned maxAccessBytes = 32;

  /// Empty for memory from cuMemAlloc.
  std::string name;
  Space space;
  uint64_t base, size;
  uint64_t threadStride, storageSize;
  /// From calloc, so that pages cost nothing until they are written. Null if
  /// the host has too little memory.
  std::unique_ptr<std::byte, decltype(&std::free)> storage;
  ByteSet written;
  AccessHistory history;
};

/// A device's global memory. Allocations lie far apart and addresses are never
/// reused, so that a stray pointer does not land in a neighbour.
class GlobalMemory {
public:
  explicit GlobalMemory(uint64_t capacity) : capacity(capacity) {}

  /// Returns null if the device or the host is out of memory.
  Region *allocate(uint64_t size, Space space = Space::Global,
                   std::string name = {});
  void release(const Region &region);
  /// The allocation that `address` is in or near, if any.
  Region *findNear(uint64_t address);
  uint64_t getFreeBytes() const { return capacity - used; }

  /// Checked access for the host, and for stand-ins of CUDA's libraries.
  [[nodiscard]] MaybeError read(uint64_t address, uint64_t size,
                                std::span<const std::byte> &bytes);
  /// Counts the range as written, so the caller must fill it.
  [[nodiscard]] MaybeError write(uint64_t address, uint64_t size,
                                 std::span<std::byte> &bytes);
  [[nodiscard]] MaybeError markUnwritten(uint64_t address, uint64_t size);

private:
  MaybeError findRange(uint64_t address, uint64_t size, Region *&region);

  uint64_t capacity, used = 0;
  std::unordered_map<uint64_t, Region> regions;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_MACHINE_MEMORY_H
