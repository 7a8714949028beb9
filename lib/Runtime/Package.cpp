// What all versions of a package share: the header, and the checks.

#include "PackageVersions.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace fusion;

/// The first byte keeps it from passing for text, and the last two show a
/// transfer that has changed line endings.
static constexpr std::string_view magic = "\x89"
                                          "FUSEP\r\n";
static constexpr uint32_t formatVersion = 2;

namespace {
/// What follows the magic. Only `version` is sure to stay where it is.
struct Header {
  uint32_t version;
  uint32_t checksum;
  uint64_t payloadBytes;
};
} // namespace

static constexpr size_t payloadOffset = magic.size() + sizeof(Header);

/// zlib's CRC-32.
static uint32_t computeChecksum(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<uint32_t, 256> remainders{};
    for (uint32_t byte = 0; byte < remainders.size(); ++byte) {
      uint32_t &remainder = remainders[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        remainder = (remainder >> 1) ^ (remainder & 1 ? 0xEDB88320 : 0);
    }
    return remainders;
  }();
  uint32_t crc = UINT32_MAX;
  for (unsigned char byte : bytes)
    crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8);
  return ~crc;
}

Error fusion::describeDamage(std::string_view reason) {
  return makeError("the package is damaged: {}", reason);
}

static std::string nameTarget(const Plan &plan) {
  if (plan.architecture == 0)
    return fmt::format("a CPU ({})", plan.cpuArchitecture);
  return fmt::format("sm_{}", plan.architecture);
}

static Status verify(const Package &package) {
  if (package.plans.empty())
    return Error{"it has no Plan"};
  const Plan &first = package.plans.front();
  for (const Plan &plan : package.plans) {
    if (plan.argumentNames.size() != plan.arguments.size())
      return Error{"its names and its arguments differ in number"};
    if (Status status = verifyPlan(plan); !status)
      return makeError("in the Plan for {}, {}", nameTarget(plan),
                       status.error().message);
    if (plan.arguments != first.arguments || plan.results != first.results ||
        plan.donors != first.donors ||
        plan.sizes.has_value() != first.sizes.has_value())
      return Error{"its Plans differ in their arguments or results"};
  }
  return {};
}

Result<std::string> fusion::writePackage(const Package &package) {
  if (Status status = verify(package); !status)
    return makeError("cannot make a package: {}", status.error().message);
  std::string payload = writeVersion2(package);
  Header header{formatVersion, computeChecksum(payload), payload.size()};
  std::string file(magic);
  file.append(reinterpret_cast<const char *>(&header), sizeof(header));
  return std::move(file) + payload;
}

bool fusion::isPackage(std::string_view bytes) {
  // Either half will do, so that damage to the other is reported as such.
  constexpr size_t half = magic.size() / 2;
  return bytes.starts_with(magic.substr(0, half)) ||
         (bytes.size() >= magic.size() &&
          bytes.substr(half, half) == magic.substr(half));
}

static Result<Header> readHeader(std::string_view bytes) {
  if (!isPackage(bytes))
    return Error{"this is not a package; fusion-translate --emit=package "
                 "makes one"};
  Header header{};
  if (bytes.size() < payloadOffset)
    return describeDamage("it ends within its header");
  if (!bytes.starts_with(magic))
    return describeDamage("its first bytes have changed, as when it is "
                          "copied as text");
  std::memcpy(&header, bytes.data() + magic.size(), sizeof(header));
  if (header.version > formatVersion)
    return makeError("the package has format version {}, but this release of "
                     "Fusion reads only up to {}; it needs a newer one",
                     header.version, formatVersion);
  if (header.version == 0)
    return describeDamage("its format version is 0");
  std::string_view payload = bytes.substr(payloadOffset);
  if (payload.size() != header.payloadBytes)
    return describeDamage(
        fmt::format("it has {} bytes after its header, but should have {}",
                    payload.size(), header.payloadBytes));
  if (computeChecksum(payload) != header.checksum)
    return describeDamage("its checksum is wrong");
  return header;
}

Result<Package> fusion::readPackage(std::string_view bytes) {
  Result<Header> header = readHeader(bytes);
  FUSION_TRY(header);
  auto read = header->version == 1 ? readVersion1 : readVersion2;
  Result<Package> package = read(bytes.substr(payloadOffset));
  FUSION_TRY(package);
  if (Status status = verify(*package); !status)
    return describeDamage(status.error().message);
  // No version stores the workspace's layout, so no offset needs trust.
  for (Plan &plan : package->plans)
    layOutWorkspace(plan);
  return package;
}

static Error refuse(const Package &package, std::string_view device) {
  std::vector<std::string> offered(package.plans.size());
  std::ranges::transform(package.plans, offered.begin(), nameTarget);
  offered.erase(std::ranges::unique(offered).begin(), offered.end());
  return makeError("the program is compiled for {}, which {} cannot run",
                   fmt::join(offered, " and "), device);
}

std::vector<const Plan *> Package::getVariants(const Plan &plan) const {
  if (!plan.sizes)
    return {&plan};
  std::vector<const Plan *> variants;
  for (const Plan &other : plans)
    if (nameTarget(other) == nameTarget(plan))
      variants.push_back(&other);
  return variants;
}

Result<const Plan *> Package::selectPlan(int architecture) const {
  const Plan *best = nullptr;
  for (const Plan &plan : plans)
    if (plan.architecture <= architecture &&
        plan.architecture > (best ? best->architecture : 0))
      best = &plan;
  if (!best)
    return refuse(*this, fmt::format("sm_{}", architecture));
  return best;
}

Result<std::vector<const Plan *>> Package::getCpuPlans() const {
  std::vector<const Plan *> found;
  for (const Plan &plan : plans)
    if (plan.architecture == 0 && getVariants(plan).front() == &plan)
      found.push_back(&plan);
  if (found.empty())
    return refuse(*this, "a CPU");
  std::ranges::sort(found, std::greater(), [](const Plan *plan) {
    return std::ranges::count(plan->cpuFeatures, '+');
  });
  return found;
}
