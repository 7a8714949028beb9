// cvt at every rounding boundary of the narrow formats, and at its limits.

#include "Harness.h"

#include <bit>
#include <cmath>

using namespace fusion::test;

namespace {

struct Format {
  int mantissaBits, bias;
  uint64_t largest, sign;

  double decode(uint64_t code) const {
    int exponent = code >> mantissaBits;
    uint64_t mantissa = code & ((1U << mantissaBits) - 1);
    return std::ldexp(mantissa + (exponent ? 1U << mantissaBits : 0),
                      std::max(exponent, 1) - bias - mantissaBits);
  }
};

constexpr Format f16{10, 15, 0x7BFF, 0x8000}, bf16{7, 127, 0x7F7F, 0x8000};
constexpr Format e4m3{3, 7, 0x7E, 0x80}, e5m2{2, 15, 0x7B, 0x80};

uint64_t getBits(float x) { return std::bit_cast<uint32_t>(x); }
uint64_t getBits(double x) { return std::bit_cast<uint64_t>(x); }

/// Tries each value of the format, and the tie above it with both neighbours.
template <typename T>
void checkBoundaries(const std::string &code, Format format, char mode) {
  std::vector<std::array<uint64_t, 3>> inputs;
  std::vector<uint64_t> expected;
  for (uint64_t low = 0; low < format.largest; ++low) {
    T exact = format.decode(low);
    T tie = (format.decode(low) + format.decode(low + 1)) / 2;
    for (T x : {exact, std::nextafter(tie, T{0}), tie,
                std::nextafter(tie, 2 * tie)}) {
      for (bool negative : {false, true}) {
        bool away = mode == 'n' ? x > tie || (x == tie && low % 2)
                                : x > exact && mode == (negative ? 'm' : 'p');
        inputs.push_back({getBits(negative ? -x : x)});
        expected.push_back((low + away) | (negative ? format.sign : 0));
      }
    }
  }
  std::vector<uint64_t> actual = Simulator().evaluate(code, inputs);
  for (size_t i = 0; i < inputs.size(); ++i)
    ASSERT_EQ(actual[i], expected[i])
        << fmt::format("{} on {:#x}", code, inputs[i][0]);
}

void checkWidening(const std::string &code, Format format) {
  std::vector<std::array<uint64_t, 3>> inputs;
  for (uint64_t bits = 0; bits <= format.largest; ++bits)
    inputs.push_back({bits | format.sign});
  std::vector<uint64_t> actual = Simulator().evaluate(code, inputs);
  for (uint64_t bits = 0; bits <= format.largest; ++bits)
    ASSERT_EQ(actual[bits], getBits(-format.decode(bits))) << code << bits;
}

} // namespace

TEST(Conversion, HalvesRoundOnceInEveryMode) {
  for (auto [name, format] : {std::pair{"f16", f16}, {"bf16", bf16}}) {
    for (char mode : {'n', 'z', 'm', 'p'}) {
      checkBoundaries<float>(fmt::format("cvt.r{}.{}.f32 d16, a32", mode, name),
                             format, mode);
      checkBoundaries<double>(
          fmt::format("cvt.r{}.{}.f64 d16, a64", mode, name), format, mode);
    }
    checkWidening(fmt::format("cvt.f64.{} d64, a16", name), format);
  }
}

TEST(Conversion, FP8RoundsToNearestEven) {
  for (auto [name, format] : {std::pair{"e4m3x2", e4m3}, {"e5m2x2", e5m2}}) {
    checkBoundaries<float>(
        fmt::format("cvt.rn.satfinite.{}.f32 d16, b32, a32", name), format,
        'n');
    checkWidening(
        fmt::format("cvt.rn.f16x2.{} %r1, a16; mov.b32 {{%h0, _}}, %r1;"
                    "cvt.f64.f16 d64, %h0",
                    name),
        format);
  }
}

TEST(Conversion, OverflowAndNaN) {
  uint64_t infinity = getBits(INFINITY), nan = getBits(NAN);
  expectResults({
      {"cvt.rn.f16.f32 d16, a32", 0x7C00, getBits(65520.0F)},
      {"cvt.rn.f16.f32 d16, a32", 0x7BFF, getBits(65519.0F)},
      {"cvt.rz.f16.f32 d16, a32", 0x7BFF, getBits(1e9F)},
      {"cvt.rz.f16.f32 d16, a32", 0x7C00, infinity},
      {"cvt.rp.f16.f32 d16, a32", 1, 1},
      {"cvt.rz.bf16.f64 d16, a64", 0x7F7F, getBits(1e300)},
      {"cvt.rn.bf16.f64 d16, a64", 0x7F80, getBits(1e300)},
      {"cvt.rn.bf16x2.f32 d32, a32, b32", 0x7FFF3F80, nan, getBits(1.0F)},
      {"cvt.rn.satfinite.e4m3x2.f32 d16, a32, b32", 0x7EFE, infinity,
       getBits(-500.0F)},
      {"cvt.rn.satfinite.e5m2x2.f32 d16, a32, b32", 0x7B7F, infinity, nan},
      {"cvt.rn.satfinite.e4m3x2.f16x2 d16, a32", 0x7E38, 0x7C003C00},
      {"cvt.rn.f16x2.e4m3x2 d32, a16", 0x7FFF5F00, 0x7F7E},
      {"cvt.rn.f16x2.e5m2x2 d32, a16", 0xFC007FFF, 0xFC7E},
      {"cvt.f32.f16 d32, a16", infinity, 0x7C00},
  });
}

TEST(Conversion, FloatToIntegerSaturates) {
  expectResults({
      {"cvt.rni.s32.f32 d32, a32", 2, getBits(2.5F)},
      {"cvt.rmi.s32.f32 d32, a32", 0xFFFFFFFD, getBits(-2.5F)},
      {"cvt.rpi.u16.f64 d16, a64", 3, getBits(2.1)},
      {"cvt.rzi.s32.f32 d32, a32", 0x7FFFFFFF, getBits(3e9F)},
      {"cvt.rzi.u32.f32 d32, a32", 3000000000, getBits(3e9F)},
      {"cvt.rzi.u32.f32 d32, a32", 0, getBits(-3.0F)},
      {"cvt.rzi.s8.f32 d32, a32", 0xFFFFFF80, getBits(-300.0F)},
      {"cvt.rzi.s32.f32 d32, a32", 0, getBits(NAN)},
      {"cvt.rzi.s32.f64 d32, a64", 0x80000000, getBits(double{NAN})},
      {"cvt.rzi.s64.f64 d64, a64", 0x7FFFFFFFFFFFFFFF, getBits(0x1p63)},
      {"cvt.rzi.u64.f32 d64, a32", 0x8000000000000000, getBits(0x1p63F)},
      {"cvt.rzi.s32.bf16 d32, a16", 3, 0x4060},
      {"cvt.rni.f16.f16 d16, a16", 0x4000, 0x4100},
      {"cvt.rpi.f32.f32 d32, a32", getBits(-0.0F), getBits(-0.5F)},
  });
}

TEST(Conversion, IntegerToFloatRoundsOnce) {
  expectResults({
      {"cvt.rn.f32.s32 d32, a32", getBits(0x1p24F), 0x1000001},
      {"cvt.rp.f32.u32 d32, a32", getBits(0x1.000002p24F), 0x1000001},
      {"cvt.rn.f32.u64 d32, a64", getBits(0x1.000002p63F), 0x8000008000000001},
      {"cvt.rz.f64.u64 d64, a64", getBits(0x1.FFFFFFFFFFFFFp63), ~uint64_t{0}},
      {"cvt.rm.f64.u64 d64, a64", 0, 0},
      {"cvt.rn.f64.s64 d64, a64", getBits(-1.0), ~uint64_t{0}},
      {"cvt.rn.bf16.s32 d16, a32", 0x4E81, 0x40400001},
      {"cvt.rn.f16.s8 d16, a16", 0xBC00, 0xFF},
      {"cvt.rz.f32.f64 d32, a64", 0x7F7FFFFF, getBits(1e300)},
  });
}

TEST(Conversion, Integers) {
  expectResults({
      {"cvt.s32.s8 d32, a32", 0xFFFFFF80, 0x180},
      {"cvt.u64.s16 d64, a16", 0xFFFFFFFFFFFF8000, 0x8000},
      {"cvt.s64.u32 d64, a32", 0x80000000, 0x80000000},
      {"cvt.s64.s32 d64, a64", 0xFFFFFFFF80000000, 0x180000000},
      {"cvt.u16.s8 d32, a16", 0xFF80, 0x80},
      {"cvt.u8.u64 d16, a64", 0x34, 0x1234},
      {"cvt.sat.u8.s32 d16, a32", 0, 0xFFFFFFFF},
      {"cvt.sat.s16.u64 d16, a64", 0x7FFF, ~uint64_t{0}},
  });
}
