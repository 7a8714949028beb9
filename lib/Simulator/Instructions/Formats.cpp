#include "Instructions/Formats.h"

#include "Instructions/Instructions.h"

namespace fusion::sim {
namespace {

constexpr uint32_t f32Infinity = 0x7F800000;

template <unsigned ExponentBits, unsigned MantissaBits, bool HasInfinity = true>
struct Format {
  static constexpr unsigned signShift = ExponentBits + MantissaBits;
  static constexpr uint32_t nan = (1U << signShift) - 1;
  static constexpr uint32_t infinity = nan >> MantissaBits << MantissaBits;
  static constexpr uint32_t largest = (HasInfinity ? infinity : nan) - 1;
  /// The difference between f32's exponent bias and this format's.
  static constexpr uint32_t rebias = 128 - (1U << (ExponentBits - 1));
  static constexpr unsigned droppedBits = 23 - MantissaBits;

  static uint32_t widen(uint32_t bits) {
    uint32_t magnitude = bits & nan;
    uint32_t result = (magnitude << droppedBits) + (rebias << 23);
    if constexpr (rebias != 0) {
      constexpr float unit =
          std::bit_cast<float>((rebias + 1 - MantissaBits) << 23);
      uint32_t subnormal = std::bit_cast<uint32_t>(
          unit * static_cast<float>(static_cast<int32_t>(magnitude)));
      result = magnitude >> MantissaBits ? result : subnormal;
      result = magnitude > largest ? result | f32Infinity : result;
    }
    return result | (bits >> signShift) << 31;
  }

  static uint32_t narrow(uint32_t bits, Rounding rounding, Overflow overflow) {
    uint32_t sign = bits >> 31, magnitude = bits & 0x7FFFFFFF;
    // Below the smallest normal exponent, each binade loses another bit.
    uint32_t exponent = std::max(magnitude >> 23, 1U);
    uint32_t kept = std::min(exponent, rebias + 1);
    uint32_t scaled = magnitude - ((kept - 1) << 23);
    uint32_t shift = std::min(droppedBits + rebias + 1 - kept, 26U);

    bool isNearest = rounding == Rounding::Nearest;
    bool isAway = rounding == (sign ? Rounding::Down : Rounding::Up);
    uint32_t dropped = (1U << shift) - 1;
    uint32_t increment = isNearest ? dropped / 2 + (scaled >> shift & 1)
                         : isAway  ? dropped
                                   : 0;
    bool reachesInfinity = (overflow == Overflow::ToInfinity) &
                           (isNearest | isAway | (magnitude == f32Infinity));
    uint32_t result =
        std::min((scaled + increment) >> shift, largest + reachesInfinity);
    return magnitude > f32Infinity ? nan : result | sign << signShift;
  }
};

template <typename Make>
LaneFunction forFormat(Type type, Make make) {
  switch (type.kind) {
  case Type::BFloat:
    return make(Format<8, 7>{});
  case Type::E4M3:
    return make(Format<4, 3, false>{});
  case Type::E5M2:
    return make(Format<5, 2>{});
  default:
    return make(Format<5, 10>{});
  }
}

} // namespace

Value widenElement(Decoder &d, Value packed, Type type, unsigned index) {
  if (type.elementBits() >= 32)
    return packed;
  LaneFunction widen = forFormat(type, []<typename F>(F) {
    return
        [](uint32_t bits, uint32_t shift) { return F::widen(bits >> shift); };
  });
  return d.compute(widen, {packed, d.getLiteral(index * type.elementBits())});
}

void narrowInto(Decoder &d, Value result, Type type,
                std::span<const Value> elements, Rounding rounding,
                Overflow overflow) {
  LaneFunction narrow = forFormat(type, []<typename F>(F) {
    return [](uint32_t bits, Rounding rounding, Overflow overflow,
              uint32_t above) {
      return above << (F::signShift + 1) | F::narrow(bits, rounding, overflow);
    };
  });
  Value above = d.getLiteral(0);
  for (size_t i = elements.size(); i-- > 0;) {
    Value packed = i == 0 ? result : d.createValue();
    d.emit(packed, narrow,
           {elements[i], d.getLiteral(static_cast<uint32_t>(rounding)),
            d.getLiteral(static_cast<uint32_t>(overflow)), above});
    above = packed;
  }
}

Value flushSubnormal(Decoder &d, Value value, Type type) {
  LaneFunction flush = forFloat(type, []<typename T>(T) {
    return [](T x, T smallest) {
      return std::abs(x) < smallest ? std::copysign(T{0}, x) : x;
    };
  });
  bool isF16 = type.kind == Type::Float && type.elementBits() == 16;
  return d.compute(
      flush, {value, type.isWide() ? d.getDouble(0x1p-1022)
                                   : d.getFloat(isF16 ? 0x1p-14F : 0x1p-126F)});
}

Value clampToUnit(Decoder &d, Value value, Type type) {
  LaneFunction clamp = forFloat(type, []<typename T>(T) {
    return [](T x) { return x > 1 ? T{1} : x > 0 ? x : T{0}; };
  });
  return d.compute(clamp, {value});
}

} // namespace fusion::sim
