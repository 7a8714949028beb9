// Lets damage to a package get past its header's checks.

#ifndef FUSION_TEST_UNIT_RUNTIME_PACKAGEHEADER_H
#define FUSION_TEST_UNIT_RUNTIME_PACKAGEHEADER_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/Endian.h"

namespace fusion {

constexpr size_t packageHeaderBytes = 24;

/// Gives the header the checksum and the size of what follows it.
inline void repairPackageHeader(std::string &bytes) {
  using namespace llvm::support::endian;
  auto payload =
      llvm::arrayRefFromStringRef(bytes).drop_front(packageHeaderBytes);
  write32le(&bytes[12], llvm::crc32(payload));
  write64le(&bytes[16], payload.size());
}

} // namespace fusion

#endif // FUSION_TEST_UNIT_RUNTIME_PACKAGEHEADER_H
