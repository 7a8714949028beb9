#include "fusion/Support/ElementType.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>

using namespace fusion;
using llvm::APFloat;

namespace {
struct FormatPair {
  FloatFormat ours;
  APFloat::Semantics llvms;
};

class NumberFormatsTest : public testing::TestWithParam<FormatPair> {
protected:
  const llvm::fltSemantics &getSemantics() const {
    return APFloat::EnumToSemantics(GetParam().llvms);
  }
  APFloat fromCode(uint32_t code) const {
    return {getSemantics(),
            llvm::APInt(APFloat::getSizeInBits(getSemantics()), code)};
  }
};

TEST_P(NumberFormatsTest, DecodesEveryCodeAsAPFloatDoes) {
  FloatFormat format = GetParam().ours;
  for (uint32_t code = 0; code < 2 * format.getSignBit(); ++code) {
    double expected = fromCode(code).convertToDouble();
    if (std::isnan(expected))
      ASSERT_TRUE(std::isnan(format.decode(code))) << code;
    else
      ASSERT_EQ(std::bit_cast<uint64_t>(format.decode(code)),
                std::bit_cast<uint64_t>(expected));
  }
}

TEST_P(NumberFormatsTest, RoundsAtEveryBoundaryAsAPFloatDoes) {
  FloatFormat format = GetParam().ours;
  for (uint32_t code = 1; code <= format.getLargestCode(); ++code) {
    double value = format.decode(code);
    double half = (value - format.decode(code - 1)) / 2;
    for (double tie : {value - half, value, value + half, -value - half}) {
      for (double x :
           {std::nextafter(tie, 0.0), tie, std::nextafter(tie, 2 * tie)}) {
        APFloat expected(x);
        bool losesInfo = false;
        expected.convert(getSemantics(), APFloat::rmNearestTiesToEven,
                         &losesInfo);
        ASSERT_EQ(format.encode(x), expected.bitcastToAPInt().getZExtValue())
            << x;
      }
    }
  }
}

TEST_P(NumberFormatsTest, SaturatesInfinityButNotNan) {
  FloatFormat format = GetParam().ours;
  double largest = APFloat::getLargest(getSemantics()).convertToDouble();
  auto saturate = [&](double x) {
    return format.decode(format.encode(x, Overflow::Saturate));
  };
  EXPECT_EQ(saturate(1e300), largest);
  EXPECT_EQ(saturate(-INFINITY), -largest);
  EXPECT_TRUE(std::isnan(saturate(NAN)));
  EXPECT_FALSE(fromCode(format.encode(INFINITY)).isFinite());
  EXPECT_EQ(format.encode(-0.0), format.getSignBit());
}

INSTANTIATE_TEST_SUITE_P(
    Narrow, NumberFormatsTest,
    testing::Values(FormatPair{f16Format, APFloat::S_IEEEhalf},
                    FormatPair{bf16Format, APFloat::S_BFloat},
                    FormatPair{*getFloatFormat(ElementType::F8E4M3FN),
                               APFloat::S_Float8E4M3FN},
                    FormatPair{*getFloatFormat(ElementType::F8E5M2),
                               APFloat::S_Float8E5M2}));
} // namespace
