#include "fusion/Support/Size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

using namespace fusion;

static const Size a = Size::symbol(0, {1, 12}), b = Size::symbol(1, {0, 9});

TEST(Size, KeepsASimplestForm) {
  EXPECT_EQ(toString((a + 1) * (b + 2) - 2 * a), "n0 * n1 + n1 + 2");
  EXPECT_EQ(toString((a * b + b).floorDiv(a + 1)), "n1");
  EXPECT_EQ(toString((a * 8 + 7).floorDiv(16)), "div(n0, 2)");
  EXPECT_EQ(toString((a * b - 1).floorDiv(a)), "n1 - 1");
  EXPECT_EQ(toString(a.ceilDiv(2).ceilDiv(2)), "div(n0 + 3, 4)");
  EXPECT_EQ(toString(a.ceilDiv(16)), "1");
  EXPECT_EQ(toString(Size::min(a, a * b + a), true), "n0[1, 12]");
}

TEST(Size, ComparesOnlyWhatAlwaysHolds) {
  EXPECT_TRUE(isAlwaysAtMost(b, a * b));
  EXPECT_FALSE(isAlwaysBelow(b, a * b));
  EXPECT_FALSE(isAlwaysAtMost(a, a * b));
  EXPECT_NE(a, Size::symbol(2, {1, 12}));
}

TEST(Size, BoundsAProductOfDifferences) {
  EXPECT_EQ(((13 - a) * (10 - b)).getMin(), 1);
  EXPECT_EQ(((13 - a) * (10 - b)).getMax(), 120);
}

TEST(Size, BoundsStopAtTheEnds) {
  Size any = Size::symbol(0);
  EXPECT_EQ((any * any * any).getMax(), INT64_MAX);
  EXPECT_EQ((1 - any * any * any).getMin(), -INT64_MAX);
}

TEST(Size, ParsesRanges) {
  EXPECT_EQ(parseShapeRange("1..4096x768"),
            (ShapeRange{{1, 4096}, {768, 768}}));
  for (const char *text : {"", "8x", "x8", "4..2", "1..", "..4", "1...4", "-1",
                           "1..2..3", "8X8", "0..281474976710657"})
    EXPECT_EQ(parseShapeRange(text), std::nullopt) << text;
}

TEST(Size, SimplifiesWithoutChangingValues) {
  using Plain = std::function<int64_t(int64_t, int64_t)>;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  auto divide = [](int64_t x, int64_t y) {
    return x / y - (x % y < 0 ? 1 : 0);
  };
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<std::pair<Size, Plain>> samples = {
        {a, [](int64_t x, int64_t) { return x; }},
        {b, [](int64_t, int64_t y) { return y; }}};
    for (int64_t number : {1 + random() % 4, 1 + random() % 16})
      samples.emplace_back(number, [=](int64_t, int64_t) { return number; });
    for (int step = 0; step < 6; ++step) {
      auto [x, f] =
          samples[step % 2 ? samples.size() - 1 : random() % samples.size()];
      auto [y, g] = samples[random() % samples.size()];
      auto add = [&](const Size &size, auto combine) {
        samples.emplace_back(size, [=](int64_t i, int64_t j) {
          return combine(f(i, j), g(i, j));
        });
      };
      switch (random() % (y.getMin() > 0 ? 9 : 5)) {
      case 0:
        add(x + y, std::plus());
        break;
      case 1:
        add(x - y, std::minus());
        break;
      case 2:
        add(x * y, std::multiplies());
        break;
      case 3:
        add(Size::min(x, y), std::ranges::min);
        break;
      case 4:
        add(Size::max(x, y), std::ranges::max);
        break;
      case 5:
        add(x.mod(y),
            [=](int64_t p, int64_t q) { return p - divide(p, q) * q; });
        break;
      default:
        add(x.floorDiv(y), divide);
      }
    }
    const auto &[size, plain] = samples.back();
    for (int64_t i = 1; i <= 12; ++i) {
      for (int64_t j = 0; j <= 9; ++j) {
        auto getValue = [&](const Size::Atom &symbol) {
          return symbol.id == 0 ? i : j;
        };
        ASSERT_EQ(size.substitute(getValue), plain(i, j)) << toString(size);
        ASSERT_TRUE(
            (SizeRange{size.getMin(), size.getMax()}.contains(plain(i, j))))
            << toString(size);
      }
    }
  }
}
