// Steps that move values between f32 and the narrower floating-point formats.

#ifndef FUSION_SIMULATOR_INSTRUCTIONS_FORMATS_H
#define FUSION_SIMULATOR_INSTRUCTIONS_FORMATS_H

#include "Instructions/FloatFormat.h"

#include <cmath>

namespace fusion::sim {

/// Element `index` of an f16, bf16 or FP8 value, as f32. Others are unchanged.
Value widenElement(Decoder &d, Value packed, Type type, unsigned index = 0);

/// Rounds f32 values to the elements of `type`, and packs them from low to
/// high.
void narrowInto(Decoder &d, Value result, Type type,
                std::span<const Value> elements,
                Rounding rounding = Rounding::Nearest,
                Overflow overflow = Overflow::ToInfinity);

/// What `.ftz` does to a value of `type` that is held as f32 or f64.
Value flushSubnormal(Decoder &d, Value value, Type type);
/// What `.sat` does to it.
Value clampToUnit(Decoder &d, Value value, Type type);

// Rounding to odd truncates, and then sets the last bit if anything was lost.
// Rounding that result to a narrower format is the same as rounding once.

inline double addToOdd(double a, double b) {
  double sum = a + b, bPart = sum - a;
  double lost = (a - (sum - bPart)) + (b - bPart);
  uint64_t truncated = std::bit_cast<uint64_t>(sum) - ((lost < 0) != (sum < 0));
  return std::abs(lost) > 0 ? std::bit_cast<double>(truncated | 1) : sum;
}

inline float narrowToOdd(double x) {
  float nearest = static_cast<float>(x);
  uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(x));
  return std::abs(nearest - x) > 0 ? std::bit_cast<float>(truncated | 1)
                                   : nearest;
}

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_INSTRUCTIONS_FORMATS_H
