#include "../../../lib/Runtime/Records.h"

#include <gmock/gmock.h>

namespace {
enum class Color { Red, Green };
enum class MoreColors { Red, Green, Blue };

struct Before {
  int16_t count = 1;
  Color color = Color::Red;
  std::variant<int, std::string> choice;
};

/// What a later release makes of `Before`.
struct After {
  int64_t count = 1;
  MoreColors color = MoreColors::Red;
  std::variant<int, std::string, double> choice;
  double estimate = 0.5;
  int factor = 3;
  std::vector<After> children;
  std::map<int, std::string> names;
  std::optional<int> limit;

  bool operator==(const After &) const = default;
};
} // namespace

namespace fusion::records {
template <>
constexpr size_t valueCount<Color> = 2;
template <>
constexpr size_t valueCount<MoreColors> = 3;
template <>
constexpr std::tuple fields<Before> = {Field{1, &Before::count},
                                       Field{2, &Before::color},
                                       Field{3, &Before::choice}};
template <>
constexpr std::tuple fields<After> = {
    Field{1, &After::count},
    Field{2, &After::color},
    Field{3, &After::choice},
    Field{4, &After::estimate},
    Field{5, &After::factor, IfUnknown::Refuse},
    Field{6, &After::children},
    Field{7, &After::names},
    Field{8, &After::limit}};
} // namespace fusion::records

using namespace fusion::records;
using namespace std::string_literals;

namespace {
/// Returns the failure, if there is one.
template <typename Struct>
std::string decode(const std::string &bytes, Struct &&value) {
  Reader reader;
  reader.decode(bytes, value);
  const std::optional<Failure> &failure = reader.getFailure();
  return !failure ? ""
                  : (failure->isUnknown ? "newer: " : "") + failure->reason;
}

TEST(RecordsTest, WritesTheDocumentedBytes) {
  EXPECT_EQ(encode(Before{100, Color::Green, "hi"}),
            "\x04\x64\x08\x01\x0d\x04\x0b\x02hi"s);
  EXPECT_THAT(encode(After{.count = 300}), testing::StartsWith("\x04\xac\x02"));
}

TEST(RecordsTest, KeepsEveryKindOfValue) {
  After written{INT64_MIN,
                MoreColors::Blue,
                2.5,
                -1e300,
                0,
                {{}, {.choice = "a\0b"s}},
                {{-1, "x"}, {2, ""}},
                0};
  After read;
  EXPECT_EQ(decode(encode(written), read), "");
  EXPECT_EQ(read, written);
}

TEST(RecordsTest, GivesLaterFieldsTheirDefaults) {
  After read;
  EXPECT_EQ(decode(encode(Before{-5}), read), "");
  EXPECT_EQ(read, After{-5});
}

TEST(RecordsTest, SkipsLaterFields) {
  Before read;
  After written{.count = 7, .estimate = 9, .children = {{.factor = 4}}};
  EXPECT_EQ(decode(encode(written), read), "");
  EXPECT_EQ(read.count, 7);
}

TEST(RecordsTest, RefusesWhatItMustUnderstand) {
  auto readAsBefore = [](const After &after) {
    return decode(encode(after), Before());
  };
  EXPECT_EQ(readAsBefore({.factor = 0}), "newer: record 5 is unknown");
  EXPECT_EQ(readAsBefore({.choice = 1.5}), "newer: record 3.3 is unknown");
  EXPECT_EQ(readAsBefore({.color = MoreColors::Blue}),
            "newer: record 2 has the unknown value 2");
  EXPECT_EQ(readAsBefore({.count = 1 << 15}), "record 1 is out of range");
}

TEST(RecordsTest, LocatesDamage) {
  EXPECT_EQ(decode("\x19\x01\x04", After()), "record 6 ends within a record");
  EXPECT_EQ(decode("\x04" + std::string(10, '\x80') + "\x01", After()),
            "it ends within a record");
  EXPECT_EQ(decode("\x18\x01", After()),
            "record 6 has bytes for a number, or a number for bytes");
  After deep;
  for (int level = 0; level < 40; ++level)
    deep = After{.children = {deep}};
  EXPECT_THAT(decode(encode(deep), After()),
              testing::EndsWith("nests too deeply"));
}
} // namespace
