#include "Records.h"

#include <fmt/format.h>

using namespace fusion;
using namespace fusion::records;

/// A key's two low bits. The rest is the tag.
static constexpr uint64_t hasBytesBit = 1, refuseBit = 2;
static constexpr int tagShift = 2;

/// Unsigned LEB128: seven bits to a byte, whose top bit says that more follow.
static void appendNumber(std::string &bytes, uint64_t number) {
  for (; number >= 0x80; number >>= 7)
    bytes.push_back(static_cast<char>(number | 0x80));
  bytes.push_back(static_cast<char>(number));
}

static std::optional<uint64_t> takeNumber(std::string_view &bytes) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80)
      return number;
  }
  return std::nullopt;
}

void records::append(std::string &bytes, const Record &record) {
  const auto *held = std::get_if<std::string_view>(&record.value);
  bool refuses = record.ifUnknown == IfUnknown::Refuse;
  appendNumber(bytes, record.tag << tagShift | (refuses ? refuseBit : 0) |
                          (held ? hasBytesBit : 0));
  appendNumber(bytes, held ? held->size() : std::get<uint64_t>(record.value));
  if (held)
    bytes += *held;
}

std::optional<Record> records::takeRecord(std::string_view &bytes) {
  std::optional<uint64_t> key = takeNumber(bytes), number = takeNumber(bytes);
  if (!key || !number)
    return std::nullopt;
  Record record{*key >> tagShift,
                *key & refuseBit ? IfUnknown::Refuse : IfUnknown::Skip,
                *number};
  if (*key & hasBytesBit) {
    if (*number > bytes.size())
      return std::nullopt;
    record.value = bytes.substr(0, *number);
    bytes.remove_prefix(*number);
  }
  return record;
}

void Reader::fail(std::string_view problem, bool isUnknown) {
  if (failure)
    return;
  std::string place =
      path.empty() ? "it" : fmt::format("record {}", fmt::join(path, "."));
  failure = Failure{isUnknown, fmt::format("{} {}", place, problem)};
}
