// Reads version 1, which release 0.1.0 wrote: the arguments' names, and then
// the Plans, whose fields are known by their position. Each number takes 8
// bytes. A list or a string follows its length, and an alternative its index.
//
// These lists describe stored files, so they never grow.

#include "PackageVersions.h"

using namespace fusion;

static auto getFields(Plan &p) {
  return std::tie(p.architecture, p.smCount, p.arguments, p.results, p.donors,
                  p.constants, p.buffers, p.kernels, p.steps);
}
static auto getFields(TensorType &t) { return std::tie(t.element, t.shape); }
static auto getFields(Buffer &b) { return std::tie(b.kind, b.bytes, b.index); }
static auto getFields(KernelImage &k) {
  return std::tie(k.entry, k.ptx, k.cubin, k.registers, k.spillBytes,
                  k.stackBytes, k.sharedBytes, k.dynamicSharedBytes);
}
static auto getFields(Step &s) {
  return std::tie(s.name, s.reads, s.writes, s.action);
}
static auto getFields(KernelLaunch &l) {
  return std::tie(l.kernel, l.blocks, l.threads, l.scalars);
}
static auto getFields(LibraryCall &c) {
  return std::tie(c.problem, c.scratch, c.fallback);
}
static auto getFields(Matmul &m) {
  return std::tie(m.batch, m.m, m.n, m.k, m.a, m.b, m.resultType, m.addend,
                  m.allowsTf32);
}
static auto getFields(Matmul::Operand &o) {
  return std::tie(o.type, o.isKMajor, o.stride, o.batchStride);
}
static auto getFields(LapackProblem &p) {
  return std::tie(p.routine, p.type, p.batch, p.m, p.n, p.k, p.isLeftSide,
                  p.isLower, p.hasUnitDiagonal, p.transpose, p.vectors);
}

template <auto Last, int Number>
static constexpr uint64_t countUpTo() {
  static_assert(static_cast<int>(Last) == Number, "stored numbers must stay");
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
  /// Each variant had two alternatives.
  template <typename... Ts>
  void read(std::variant<Ts...> &value) {
    if (readBelow(2) == 0)
      read(value.template emplace<0>());
    else
      read(value.template emplace<1>());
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

Result<Package> fusion::readVersion1(std::string_view payload) {
  Reader reader(payload);
  std::vector<std::string> names;
  Package package;
  reader.read(names);
  reader.read(package.plans);
  if (Status status = reader.finish(); !status)
    return describeDamage(status.error().message);
  // Otherwise a small file could ask for many copies of a long list.
  for (Plan &plan : package.plans)
    if (plan.arguments.size() == names.size())
      plan.argumentNames = names;
    else
      return describeDamage("its names and its arguments differ in number");
  return package;
}
