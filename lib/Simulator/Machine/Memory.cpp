#include "Machine/Memory.h"

#include <atomic>

namespace fusion::sim {

/// Each allocation has 64 GiB of addresses to itself.
constexpr unsigned zoneShift = 36;
/// Leaves room before the allocation, and aligns it to 256 bytes but no more.
constexpr uint64_t offsetInZone = (uint64_t{1} << (zoneShift - 2)) + 256;
constexpr uint64_t maxAllocationBytes = uint64_t{1} << (zoneShift - 1);

static uint64_t getStride(uint64_t size) {
  return (size / Region::maxAccessBytes + 2) * Region::maxAccessBytes;
}

Region::Region(std::string name, Space space, uint64_t base, uint64_t size,
               unsigned copies)
    : name(std::move(name)), space(space), base(base), size(size),
      threadStride(copies ? getStride(size) : 0),
      storageSize(getStride(size) * std::max(copies, 1U)),
      storage(static_cast<std::byte *>(std::calloc(storageSize, 1)), std::free),
      written(storage ? storageSize : 0) {}

std::string Region::describe(uint64_t address) const {
  std::string what =
      name.empty() ? fmt::format("the allocation at {:#x}", base)
                   : fmt::format("{} variable '{}'", getName(space), name);
  return fmt::format("offset {} of {} ({} bytes)",
                     static_cast<int64_t>(address - base), what, size);
}

Region *GlobalMemory::allocate(uint64_t size, Space space, std::string name) {
  // Shared by all devices, so that one's pointer means nothing to another.
  static std::atomic<uint64_t> nextZone = 16;
  if (size > getFreeBytes() || size > maxAllocationBytes)
    return nullptr;
  uint64_t zone = nextZone++;
  Region region(std::move(name), space, (zone << zoneShift) + offsetInZone,
                size);
  if (!region.storage || zone >> (64 - zoneShift))
    return nullptr;
  used += size;
  return &regions.emplace(zone, std::move(region)).first->second;
}

void GlobalMemory::release(const Region &region) {
  used -= region.size;
  regions.erase(region.base >> zoneShift);
}

Region *GlobalMemory::findNear(uint64_t address) {
  auto found = regions.find(address >> zoneShift);
  return found == regions.end() ? nullptr : &found->second;
}

MaybeError GlobalMemory::findRange(uint64_t address, uint64_t size,
                                   Region *&region) {
  region = findNear(address);
  if (!region)
    return makeError(CUDA_ERROR_INVALID_VALUE,
                     "address {:#x} is in no allocation", address);
  if (!region->contains(address, size))
    return makeError(CUDA_ERROR_INVALID_VALUE,
                     "out-of-bounds access of {} bytes at {}", size,
                     region->describe(address));
  return std::nullopt;
}

MaybeError GlobalMemory::read(uint64_t address, uint64_t size,
                              std::span<const std::byte> &bytes) {
  Region *region = nullptr;
  if (MaybeError error = findRange(address, size, region))
    return error;
  uint64_t index = region->getIndex(address);
  if (auto missing = region->written.findMissing(index, index + size))
    return makeError(CUDA_ERROR_INVALID_VALUE, "read of unwritten memory at {}",
                     region->describe(address + *missing - index));
  bytes = {region->storage.get() + index, size};
  return std::nullopt;
}

MaybeError GlobalMemory::write(uint64_t address, uint64_t size,
                               std::span<std::byte> &bytes) {
  Region *region = nullptr;
  if (MaybeError error = findRange(address, size, region))
    return error;
  uint64_t index = region->getIndex(address);
  region->written.assignRange(index, index + size, true);
  bytes = {region->storage.get() + index, size};
  return std::nullopt;
}

MaybeError GlobalMemory::markUnwritten(uint64_t address, uint64_t size) {
  Region *region = nullptr;
  if (MaybeError error = findRange(address, size, region))
    return error;
  uint64_t index = region->getIndex(address);
  region->written.assignRange(index, index + size, false);
  return std::nullopt;
}

} // namespace fusion::sim
