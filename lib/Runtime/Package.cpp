#include "fusion/Runtime/Package.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace fusion;

/// The first byte keeps it from passing for text, and the last two show a
/// transfer that has changed line endings.
static constexpr std::string_view magic = "\x89"
                                          "FUSEP\r\n";
static constexpr uint32_t formatVersion = 1;

namespace {
/// What follows the magic. Only `version` is sure to stay where it is.
struct Header {
  uint32_t version;
  uint32_t checksum;
  uint64_t payloadBytes;
};
} // namespace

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

//===----------------------------------------------------------------------===//
// The payload
//
// Stored packages depend on the order of these fields and of the enumerators.
// A change to either needs a new version, and the old one must still be read.
//===----------------------------------------------------------------------===//

template <typename T, typename U>
concept Is = std::same_as<std::remove_const_t<T>, U>;

/// The Plans follow one list of their arguments' names.
static auto getFields(Is<Plan> auto &p) {
  return std::tie(p.architecture, p.smCount, p.arguments, p.results, p.donors,
                  p.constants, p.buffers, p.kernels, p.steps);
}
static auto getFields(Is<TensorType> auto &t) {
  return std::tie(t.element, t.shape);
}
/// The workspace is laid out anew on loading, so no offset needs trust.
static auto getFields(Is<Buffer> auto &b) {
  return std::tie(b.kind, b.bytes, b.index);
}
static auto getFields(Is<KernelImage> auto &k) {
  return std::tie(k.entry, k.ptx, k.cubin, k.registers, k.spillBytes,
                  k.stackBytes, k.sharedBytes, k.dynamicSharedBytes);
}
static auto getFields(Is<Step> auto &s) {
  return std::tie(s.name, s.reads, s.writes, s.action);
}
static auto getFields(Is<KernelLaunch> auto &l) {
  return std::tie(l.kernel, l.blocks, l.threads, l.scalars);
}
static auto getFields(Is<LibraryCall> auto &c) {
  return std::tie(c.problem, c.scratch, c.fallback);
}
static auto getFields(Is<Matmul> auto &m) {
  return std::tie(m.batch, m.m, m.n, m.k, m.a, m.b, m.resultType, m.addend,
                  m.allowsTf32);
}
static auto getFields(Is<Matmul::Operand> auto &o) {
  return std::tie(o.type, o.isKMajor, o.stride, o.batchStride);
}
static auto getFields(Is<LapackProblem> auto &p) {
  return std::tie(p.routine, p.type, p.batch, p.m, p.n, p.k, p.isLeftSide,
                  p.isLower, p.hasUnitDiagonal, p.transpose, p.vectors);
}

template <auto Last, int Number>
static constexpr uint64_t countUpTo() {
  static_assert(static_cast<int>(Last) == Number, "the format has changed");
  return Number + 1;
}
static uint64_t countValues(bool) { return 2; }
static uint64_t countValues(ElementType) {
  return countUpTo<ElementType::ComplexF64, 11>();
}
static uint64_t countValues(Buffer::Kind) {
  return countUpTo<Buffer::Kind::Temporary, 3>();
}
static uint64_t countValues(Matmul::Addend) {
  return countUpTo<Matmul::Addend::Matrices, 2>();
}
static uint64_t countValues(LapackProblem::Routine) {
  return countUpTo<LapackProblem::Routine::Gesvdj, 8>();
}
static uint64_t countValues(LapackProblem::Transpose) {
  return countUpTo<LapackProblem::Transpose::Conjugate, 2>();
}
static uint64_t countValues(LapackProblem::Vectors) {
  return countUpTo<LapackProblem::Vectors::Full, 2>();
}

template <typename T>
concept Choice = std::is_enum_v<T> || std::same_as<T, bool>;
template <typename T>
concept Bytes =
    std::same_as<T, std::string> || std::same_as<T, std::vector<std::byte>>;

namespace {
class Writer {
public:
  template <typename T>
  void write(const T &value) {
    if constexpr (Choice<T> || std::integral<T>) {
      auto number = static_cast<uint64_t>(value);
      append(&number, sizeof(number));
    } else if constexpr (Bytes<T>) {
      write(value.size());
      append(value.data(), value.size());
    } else if constexpr (std::ranges::range<T>) {
      write(value.size());
      for (const auto &element : value)
        write(element);
    } else {
      std::apply([&](const auto &...fields) { (write(fields), ...); },
                 getFields(value));
    }
  }
  template <typename Key, typename Value>
  void write(const std::pair<Key, Value> &entry) {
    write(entry.first);
    write(entry.second);
  }
  template <typename... Ts>
  void write(const std::variant<Ts...> &value) {
    write(value.index());
    std::visit([&](const auto &held) { write(held); }, value);
  }

  void append(const void *data, size_t size) {
    bytes.append(static_cast<const char *>(data), size);
  }

  std::string bytes;
};

/// After its first error it reads only zeros, so callers check once.
class Reader {
public:
  explicit Reader(std::string_view bytes) : rest(bytes) {}

  template <typename T>
  void read(T &value) {
    if constexpr (Choice<T>) {
      value = static_cast<T>(readBelow(countValues(T{})));
    } else if constexpr (std::integral<T>) {
      uint64_t number = readNumber();
      value = static_cast<T>(number);
      if (static_cast<uint64_t>(value) != number)
        fail("a number is out of range");
    } else if constexpr (Bytes<T>) {
      std::string_view bytes = take(readNumber());
      const auto *first =
          reinterpret_cast<const typename T::value_type *>(bytes.data());
      value.assign(first, first + bytes.size());
    } else if constexpr (std::ranges::range<T>) {
      // Lists grow as they are read, so a false count allocates nothing.
      for (uint64_t count = readNumber(); count > 0 && status; --count)
        readElement(value);
    } else {
      // Steps nest, and could otherwise exhaust the stack.
      if (++depth > maxDepth)
        fail("its steps nest too deeply");
      std::apply([&](auto &...fields) { (read(fields), ...); },
                 getFields(value));
      --depth;
    }
  }
  template <typename... Ts>
  void read(std::variant<Ts...> &value) {
    uint64_t wanted = readBelow(sizeof...(Ts)), index = 0;
    ((index++ == wanted ? read(value.template emplace<Ts>()) : void()), ...);
  }

  Status finish() {
    if (!rest.empty())
      fail("there are bytes after its last Plan");
    return status;
  }

private:
  static constexpr int maxDepth = 16;

  template <typename T>
  void readElement(std::vector<T> &list) {
    read(list.emplace_back());
  }
  template <typename Key, typename Value>
  void readElement(std::map<Key, Value> &map) {
    Key key{};
    read(key);
    read(map[key]);
  }

  uint64_t readNumber() {
    uint64_t number = 0;
    take(sizeof(number))
        .copy(reinterpret_cast<char *>(&number), sizeof(number));
    return number;
  }
  uint64_t readBelow(uint64_t limit) {
    uint64_t number = readNumber();
    if (number >= limit)
      fail("a kind or a type is unknown");
    return status ? number : 0;
  }
  std::string_view take(uint64_t size) {
    if (size > rest.size())
      fail("a list runs past its end");
    std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(taken.size());
    return taken;
  }
  void fail(const char *reason) {
    if (status)
      status = Error{reason};
    rest = "";
  }

  std::string_view rest;
  Status status;
  int depth = 0;
};
} // namespace

//===----------------------------------------------------------------------===//
// The file
//===----------------------------------------------------------------------===//

static Status verify(const Package &package) {
  if (package.plans.empty())
    return Error{"it has no Plan"};
  const Plan &first = package.plans.front();
  if (first.argumentNames.size() != first.arguments.size())
    return Error{"its names and its arguments differ in number"};
  for (const Plan &plan : package.plans) {
    if (Status status = verifyPlan(plan); !status)
      return makeError("in the Plan for sm_{}, {}", plan.architecture,
                       status.error().message);
    if (plan.arguments != first.arguments || plan.results != first.results ||
        plan.donors != first.donors)
      return Error{"its Plans differ in their arguments or results"};
  }
  return {};
}

Result<std::string> fusion::writePackage(const Package &package) {
  for (const Plan &plan : package.plans)
    if (plan.architecture == 0)
      return Error{"a package holds code for GPUs, not for a CPU"};
  if (Status status = verify(package); !status)
    return makeError("cannot make a package: {}", status.error().message);
  Writer payload, file;
  payload.write(package.plans.front().argumentNames);
  payload.write(package.plans);
  Header header{formatVersion, computeChecksum(payload.bytes),
                payload.bytes.size()};
  file.append(magic.data(), magic.size());
  file.append(&header, sizeof(header));
  return std::move(file.bytes) + payload.bytes;
}

bool fusion::isPackage(std::string_view bytes) {
  // Either half will do, so that damage to the other is reported as such.
  constexpr size_t half = magic.size() / 2;
  return bytes.starts_with(magic.substr(0, half)) ||
         (bytes.size() >= magic.size() &&
          bytes.substr(half, half) == magic.substr(half));
}

static Error describeDamage(std::string_view reason) {
  return makeError("the package is damaged: {}", reason);
}

static Result<std::string_view> findPayload(std::string_view bytes) {
  if (!isPackage(bytes))
    return Error{"this is not a package; fusion-translate --emit=package "
                 "makes one"};
  Header header{};
  if (bytes.size() < magic.size() + sizeof(header))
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
  std::string_view payload = bytes.substr(magic.size() + sizeof(header));
  if (payload.size() != header.payloadBytes)
    return describeDamage(
        fmt::format("it has {} bytes after its header, but should have {}",
                    payload.size(), header.payloadBytes));
  if (computeChecksum(payload) != header.checksum)
    return describeDamage("its checksum is wrong");
  return payload;
}

Result<Package> fusion::readPackage(std::string_view bytes) {
  Result<std::string_view> payload = findPayload(bytes);
  FUSION_TRY(payload);
  Package package;
  Reader reader(*payload);
  std::vector<std::string> names;
  reader.read(names);
  reader.read(package.plans);
  if (!package.plans.empty())
    package.plans.front().argumentNames = names;
  Status status = reader.finish();
  if (status)
    status = verify(package);
  if (!status)
    return describeDamage(status.error().message);
  for (Plan &plan : package.plans) {
    plan.argumentNames = names;
    layOutWorkspace(plan);
  }
  return package;
}

Result<const Plan *> Package::selectPlan(int architecture) const {
  const Plan *best = nullptr;
  std::vector<int> offered;
  offered.reserve(plans.size());
  for (const Plan &plan : plans) {
    offered.push_back(plan.architecture);
    if (plan.architecture <= architecture &&
        (!best || plan.architecture > best->architecture))
      best = &plan;
  }
  if (!best)
    return makeError(
        "the program is compiled for sm_{}, which sm_{} cannot run",
        fmt::join(offered, " and sm_"), architecture);
  return best;
}
