#include "fusion/Dialect/IndexExpr.h"
#include "llvm/Support/MathExtras.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

using namespace fusion;
using Kind = LanePattern::Kind;

static std::string str(const IndexExpr &expr) {
  std::string text;
  llvm::raw_string_ostream(text) << expr;
  return text;
}

static const IndexExpr row = IndexExpr::get(Variable::Row, 12);
static const IndexExpr column = IndexExpr::get(Variable::Column, 40);

TEST(IndexExpr, UsesRanges) {
  EXPECT_EQ(str((row * 40 + column).floorDiv(40)), "row");
  EXPECT_EQ(str((row * 40 + column).mod(40)), "column");
  EXPECT_EQ(str((row * 40 + column).floorDiv(120)), "(row) / 3");
  EXPECT_EQ(str((row * 40 + column).mod(120)), "column + (row) % 3 * 40");
}

TEST(IndexExpr, KeepsDividendsFromBeingNegative) {
  EXPECT_EQ(str((column - 7).floorDiv(3)), "(column + 2) / 3 + -3");
}

TEST(IndexExpr, ReshapesCancel) {
  IndexExpr offset = row * 40 + column;
  std::vector<std::vector<Size>> shapes = {
      {480}, {3, 160}, {32, 15}, {1, 2, 5, 1, 48}, {5, 3, 2, 16}};
  for (const std::vector<Size> &shape : shapes)
    EXPECT_EQ(str(linearize(delinearize(offset, shape), shape)), str(offset));
}

TEST(IndexExpr, ReshapesOfFormulasCancel) {
  Size batch = Size::symbol(0, {1, 64}), length = Size::symbol(1, {1, 512}) + 1;
  IndexExpr offset = IndexExpr::get(Variable::Row, batch * length) * 384 +
                     IndexExpr::get(Variable::Column, 384);
  std::vector<std::vector<Size>> shapes = {{batch * length * 384},
                                           {batch, length, 12, 32},
                                           {batch, length * 384},
                                           {batch * length * 3, 128}};
  for (const std::vector<Size> &shape : shapes)
    EXPECT_EQ(str(linearize(delinearize(offset, shape), shape)), str(offset));
}

TEST(IndexExpr, TellsLanePatternsApart) {
  auto kind = [](const IndexExpr &index) {
    return getLanePattern(index, Variable::Column, 40, 4).kind;
  };
  EXPECT_EQ(kind(row), Kind::Uniform);
  EXPECT_EQ(kind(column.floorDiv(8)), Kind::Uniform);
  EXPECT_EQ(kind(row * 40 + column), Kind::Contiguous);
  EXPECT_EQ(kind(column.mod(20) + 8), Kind::Contiguous);
  EXPECT_EQ(kind(row * 41 + column), Kind::Scattered);
  EXPECT_EQ(kind(column.mod(10)), Kind::Scattered);
  EXPECT_EQ(kind(column * 2), Kind::Scattered);
}

TEST(IndexExpr, SimplifiesWithoutChangingValues) {
  struct Sample {
    IndexExpr expr;
    std::function<int64_t(int64_t, int64_t)> plain;
  };
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<Sample> samples = {
        {row, [](int64_t r, int64_t) { return r; }},
        {column, [](int64_t, int64_t c) { return c; }}};
    for (int step = 0; step < 8; ++step) {
      Sample a = samples[random() % samples.size()];
      Sample b = samples.back();
      int64_t n = std::array{2, 3, 4, 5, 8, 12, 20, 40}[random() % 8];
      int64_t shift = static_cast<int64_t>(random() % 3) - 1;
      auto floorDiv = [=](int64_t r, int64_t c) {
        return llvm::divideFloorSigned(b.plain(r, c), n);
      };
      Sample choices[] = {{a.expr * n + b.expr + shift,
                           [=](int64_t r, int64_t c) {
                             return a.plain(r, c) * n + b.plain(r, c) + shift;
                           }},
                          {b.expr.floorDiv(n), floorDiv},
                          {b.expr.mod(n), [=](int64_t r, int64_t c) {
                             return b.plain(r, c) - floorDiv(r, c) * n;
                           }}};
      samples.push_back(choices[random() % 3]);
    }
    const auto &[expr, plain] = samples.back();
    for (int64_t r = 0; r < 12; ++r) {
      for (int64_t c = 0; c < 40; ++c) {
        ASSERT_EQ(expr.evaluate(r, c), plain(r, c)) << str(expr);
        ASSERT_GE(plain(r, c), expr.getMin().getConstant()) << str(expr);
        ASSERT_LE(plain(r, c), expr.getMax().getConstant()) << str(expr);
      }
    }
  }
}
