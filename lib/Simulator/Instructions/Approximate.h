// The f32 `.approx` functions. Each strays from the exact value by an amount
// that depends only on its input and stays within the PTX manual's bound, so
// that a kernel which counts on more accuracy fails here too.

#ifndef FUSION_SIMULATOR_INSTRUCTIONS_APPROXIMATE_H
#define FUSION_SIMULATOR_INSTRUCTIONS_APPROXIMATE_H

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace fusion::sim::approximate {

/// A hash of `x`, between -1 and 1.
inline double getNoise(float x) {
  uint32_t hash = std::bit_cast<uint32_t>(x) * 0x9E3779B1;
  hash = (hash ^ hash >> 15) * 0x85EBCA6B;
  return static_cast<int32_t>(hash) * 0x1p-31;
}

/// Zeros, infinities and powers of two stay exact, as in ex2(3) and rcp(4).
inline float perturb(double exact, float input, double relativeError) {
  bool isPowerOfTwo = std::bit_cast<uint64_t>(exact) << 12 == 0;
  double factor = 1 + getNoise(input) * relativeError;
  return static_cast<float>(exact * (isPowerOfTwo ? 1 : factor));
}

/// 2^x to 30 bits over f32's range, in a form that vectorizes.
inline double getPowerOfTwo(double x) {
  constexpr double rounder = 0x1.8p52, ln2 = 0.6931471805599453;
  x = x < -200 ? -200 : x > 200 ? 200 : x;
  double shifted = x + rounder;
  double t = (x - (shifted - rounder)) * ln2;
  double series = 1.0 / 40320;
  for (double term :
       {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0})
    series = series * t + term;
  return series *
         std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
}

inline float ex2(float x) { return perturb(getPowerOfTwo(x), x, 0x1p-24); }
inline float rcp(float x) { return perturb(1.0 / x, x, 0x1p-25); }
inline float sqrt(float x) { return perturb(std::sqrt(double{x}), x, 0x1p-24); }
inline float rsqrt(float x) {
  return perturb(1 / std::sqrt(double{x}), x, 0x1p-24);
}
inline float divide(float a, float b) {
  return perturb(double{a} / b, a + b, 0x1p-24);
}

inline float tanh(float x) {
  double power = getPowerOfTwo(x * 2.8853900817779268);
  double exact = std::abs(x) < 0x1p-10F ? x : (power - 1) / (power + 1);
  float result = perturb(exact, x, 0x1.Fp-12);
  return result > 1 ? 1 : result < -1 ? -1 : result;
}

/// The error is absolute near 1, and relative elsewhere.
inline float lg2(float x) {
  double exact = std::log2(double{x});
  if (!std::isfinite(exact) || exact == std::trunc(exact))
    return static_cast<float>(exact);
  return static_cast<float>(exact + getNoise(x) * 0x1p-23 *
                                        std::max(1.0, std::abs(exact)));
}

/// For sine and cosine, whose error is absolute. Their peaks stay exact.
inline float perturbWave(double exact, float x) {
  bool isExact = x == 0 || std::abs(static_cast<float>(exact)) == 1;
  double error = isExact ? 0.0 : getNoise(x) * 0x1p-21;
  return static_cast<float>(std::clamp(exact - error, -1.0, 1.0));
}

inline float sin(float x) { return perturbWave(std::sin(double{x}), x); }
inline float cos(float x) { return perturbWave(std::cos(double{x}), x); }

} // namespace fusion::sim::approximate

#endif // FUSION_SIMULATOR_INSTRUCTIONS_APPROXIMATE_H
