// Stores structs as tagged records, so that they can gain fields.
//
// A record is a key, and then a number or some bytes. A struct is the bytes of
// its fields' records, and a list is a record for each element. A reader skips
// the tags that it does not know, and a field without a record keeps its
// default. docs/embedding.md has the bytes.
//
// To store a type, specialize `fields` for a struct, or `valueCount` for an
// enum:
//
//   template <>
//   constexpr std::tuple fields<Point> = {Field{1, &Point::x},
//                                         Field{2, &Point::y}};

#ifndef FUSION_LIB_RUNTIME_RECORDS_H
#define FUSION_LIB_RUNTIME_RECORDS_H

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace fusion::records {

/// What a reader does with a record whose tag it does not know.
enum class IfUnknown {
  Skip,
  /// For a field that changes what the rest means. It is left out while it has
  /// its default, so older readers refuse only the files that use it.
  Refuse
};

/// A tag keeps its meaning for good, and so does the member's default.
template <typename Struct, typename T>
struct Field {
  uint32_t tag;
  T Struct::*member;
  IfUnknown ifUnknown = IfUnknown::Skip;
};
template <typename Struct, typename T, typename... Rest>
Field(int, T Struct::*, Rest...) -> Field<Struct, T>;

template <typename Struct>
inline constexpr std::nullptr_t fields = nullptr;

/// Enumerators count from 0. A reader refuses those that it does not know.
template <typename Enum>
inline constexpr std::nullptr_t valueCount = nullptr;

/// An entry of a map.
template <typename Key, typename Value>
inline constexpr auto fields<std::pair<Key, Value>> =
    std::tuple{Field{1, &std::pair<Key, Value>::first},
               Field{2, &std::pair<Key, Value>::second}};

struct Record {
  uint64_t tag = 0;
  IfUnknown ifUnknown = IfUnknown::Skip;
  std::variant<uint64_t, std::string_view> value;
};

void append(std::string &bytes, const Record &record);

/// Takes the first record off `bytes`, unless it is malformed.
std::optional<Record> takeRecord(std::string_view &bytes);

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
concept Bytes =
    std::same_as<T, std::string> || std::same_as<T, std::vector<std::byte>>;
template <typename T>
concept List = std::ranges::range<T> && !Bytes<T>;

/// Calls `use` with each of a struct's fields.
template <typename Struct, typename Use>
void forEachField(const Use &use) {
  constexpr auto hasDistinctTags = [](auto... field) {
    std::array tags = {field.tag...};
    return ((std::ranges::count(tags, field.tag) == 1) && ...);
  };
  static_assert(std::apply(hasDistinctTags, fields<Struct>));
  std::apply([&](auto... field) { (use(field), ...); }, fields<Struct>);
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

template <typename Struct>
std::string encode(const Struct &value);
template <typename... Ts>
std::string encode(const std::variant<Ts...> &value);

template <typename T>
uint64_t toNumber(T value) {
  auto number = static_cast<uint64_t>(value);
  if constexpr (std::is_enum_v<T>)
    assert(number < valueCount<T> && "the enum has outgrown its valueCount");
  return number;
}

/// Appends the records of `value`, with the key of `record`.
template <typename T>
void write(std::string &bytes, Record record, const T &value) {
  if constexpr (List<T>) {
    static_assert(!List<typename T::value_type>, "wrap it in a struct");
    for (const auto &element : value)
      write(bytes, record, element);
  } else if constexpr (requires { value.has_value(); }) {
    if (value)
      write(bytes, record, *value);
  } else {
    std::string nested;
    if constexpr (std::floating_point<T>)
      record.value = std::bit_cast<uint64_t>(double{value});
    else if constexpr (Number<T>)
      record.value = toNumber(value);
    else if constexpr (Bytes<T>)
      record.value = std::string_view(
          reinterpret_cast<const char *>(value.data()), value.size());
    else
      record.value = std::string_view(nested = encode(value));
    append(bytes, record);
  }
}

template <typename Struct>
std::string encode(const Struct &value) {
  std::string bytes;
  forEachField<Struct>([&](auto field) {
    size_t start = bytes.size();
    Record key{field.tag, field.ifUnknown};
    write(bytes, key, value.*field.member);
    if (field.ifUnknown == IfUnknown::Skip)
      return;
    std::string usual;
    write(usual, key, Struct().*field.member);
    if (std::string_view(bytes).substr(start) == usual)
      bytes.resize(start);
  });
  return bytes;
}

/// One record, whose tag counts the alternatives from 1.
template <typename... Ts>
std::string encode(const std::variant<Ts...> &value) {
  std::string bytes;
  Record key{value.index() + 1, IfUnknown::Refuse};
  std::visit([&](const auto &held) { write(bytes, key, held); }, value);
  return bytes;
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

struct Failure {
  /// Whether a later writer may have meant it. Otherwise it is damage.
  bool isUnknown;
  /// Starts with the tags that lead to the record, as in "record 1.9.4 ...".
  std::string reason;
};

/// Takes any bytes, and stops at its first failure.
class Reader {
public:
  /// `value` must have its defaults.
  template <typename Struct>
  void decode(std::string_view bytes, Struct &value) {
    forEachRecord(bytes, [&](const Record &record) {
      bool isKnown = false;
      forEachField<Struct>([&](auto field) {
        if (field.tag != record.tag)
          return;
        isKnown = true;
        read(record, value.*field.member);
      });
      return isKnown;
    });
  }

  template <typename... Ts>
  void decode(std::string_view bytes, std::variant<Ts...> &value) {
    forEachRecord(bytes, [&](const Record &record) {
      uint64_t tag = 0;
      return ((++tag == record.tag &&
               (read(record, value.template emplace<Ts>()), true)) ||
              ...);
    });
  }

  const std::optional<Failure> &getFailure() const { return failure; }

private:
  /// `take` says whether it knows the record.
  template <typename Take>
  void forEachRecord(std::string_view bytes, const Take &take) {
    // Structs may hold their own kind, and could otherwise exhaust the stack.
    constexpr size_t maxDepth = 32;
    if (path.size() == maxDepth)
      return fail("nests too deeply");
    while (!bytes.empty() && !failure) {
      std::optional<Record> record = takeRecord(bytes);
      if (!record)
        return fail("ends within a record");
      path.push_back(record->tag);
      if (!take(*record) && record->ifUnknown == IfUnknown::Refuse)
        fail("is unknown", /*isUnknown=*/true);
      path.pop_back();
    }
  }

  template <typename T>
  void read(const Record &record, T &value) {
    if constexpr (List<T>) {
      read(record, value.emplace_back());
    } else if constexpr (requires { value.has_value(); }) {
      read(record, value.emplace());
    } else if constexpr (Number<T>) {
      readNumber(get<uint64_t>(record), value);
    } else if constexpr (Bytes<T>) {
      auto bytes = get<std::string_view>(record);
      const auto *first =
          reinterpret_cast<const typename T::value_type *>(bytes.data());
      value.assign(first, first + bytes.size());
    } else {
      decode(get<std::string_view>(record), value);
    }
  }
  template <typename Key, typename Value>
  void read(const Record &record, std::map<Key, Value> &map) {
    std::pair<Key, Value> entry;
    read(record, entry);
    map.insert(std::move(entry));
  }

  template <typename T>
  void readNumber(uint64_t number, T &value) {
    if constexpr (std::floating_point<T>) {
      value = std::bit_cast<double>(number);
    } else if constexpr (std::is_enum_v<T>) {
      if (number >= valueCount<T>)
        return fail("has the unknown value " + std::to_string(number),
                    /*isUnknown=*/true);
      value = static_cast<T>(number);
    } else {
      value = static_cast<T>(number);
      if (static_cast<uint64_t>(value) != number)
        fail("is out of range");
    }
  }

  template <typename T>
  T get(const Record &record) {
    if (const T *value = std::get_if<T>(&record.value))
      return *value;
    fail("has bytes for a number, or a number for bytes");
    return {};
  }

  void fail(std::string_view problem, bool isUnknown = false);

  std::vector<uint64_t> path;
  std::optional<Failure> failure;
};

} // namespace fusion::records

#endif // FUSION_LIB_RUNTIME_RECORDS_H
