// CUDA's math library against the host's, and the error of `.approx` forms.

#include "Harness.h"

#include <bit>
#include <cmath>
#include <limits>

using namespace fusion::test;

namespace {

using Real = long double;

struct MathFunction {
  /// In terms of x and y. Overloading picks the precision.
  const char *call;
  Real (*exact)(Real, Real);
  /// CUDA's documented bound, the larger of f32's and f64's.
  double ulps;
};

#define FUNCTION(call, ulps)                                                   \
  {#call, [](Real x, Real y) { return std::call; }, ulps}
const MathFunction functions[] = {
    FUNCTION(exp(x), 2),
    FUNCTION(exp2(x), 2),
    FUNCTION(expm1(x), 1),
    FUNCTION(log(x), 1),
    FUNCTION(log1p(x), 1),
    FUNCTION(pow(x, y), 4),
    FUNCTION(tanh(x), 2),
    FUNCTION(erf(x), 2),
    FUNCTION(erfc(x), 5),
    FUNCTION(sin(x), 2),
    FUNCTION(cos(x), 2),
    FUNCTION(fmod(x, y), 0),
    FUNCTION(floor(x), 0),
    FUNCTION(ceil(x), 0),
    FUNCTION(rint(x), 0),
    // By way of long double, an f64 root would be rounded twice.
    {"sqrt(x)",
     [](Real x, Real) -> Real { return std::sqrt(static_cast<double>(x)); }, 0},
    {"rsqrt(x)", [](Real x, Real) { return 1 / std::sqrt(x); }, 2}};
#undef FUNCTION

template <typename T>
std::vector<T> getInputs() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> inputs = {0,
                           1,
                           2,
                           0.5,
                           Limits::infinity(),
                           Limits::quiet_NaN(),
                           Limits::max(),
                           Limits::min(),
                           Limits::denorm_min()};
  for (int i = 1; inputs.size() < 512; ++i) {
    inputs.push_back(i * T{0.0617});
    inputs.push_back(
        std::ldexp(1 + i * T{0.0031}, (i - 128) * Limits::max_exponent / 128));
  }
  inputs.resize(1024);
  for (size_t i = 0; i < 512; ++i)
    inputs[512 + i] = -inputs[i];
  return inputs;
}

template <typename T>
bool isWithinUlps(T actual, T rounded, double ulps) {
  if (!std::isfinite(rounded))
    return std::isnan(rounded) ? std::isnan(actual) : actual == rounded;
  using Limits = std::numeric_limits<T>;
  int exponent = std::max(std::ilogb(rounded), Limits::min_exponent - 1);
  return std::abs(actual - rounded) <=
         std::ldexp(ulps, exponent - Limits::digits + 1);
}

template <typename T>
void checkLibrary(int architecture, const char *type) {
  std::string source = fmt::format("KERNEL k(const {0} *in, {0} *out) {{ {0} x "
                                   "= in[t], y = in[t * 37 % 1024];",
                                   type);
  for (const MathFunction &function : functions)
    source += fmt::format("out[t] = {}; out += 1024;", function.call);
  Simulator sim({architecture});
  std::vector<T> inputs = getInputs<T>();
  size_t count = std::size(functions) * inputs.size();
  CUdeviceptr out = sim.allocate(count * sizeof(T));
  ASSERT_EQ(sim.run(sim.load(source + "}"), 1, 1024, sim.upload(inputs), out),
            "");
  std::vector<T> results = sim.download<T>(out, count);
  for (size_t i = 0; i < count; ++i) {
    const MathFunction &function = functions[i / 1024];
    T x = inputs[i % 1024], y = inputs[i * 37 % 1024];
    T expected = function.exact(x, y);
    EXPECT_TRUE(isWithinUlps(results[i], expected, function.ulps))
        << fmt::format("{} for x = {}, y = {} is {}, not {}", function.call, x,
                       y, results[i], expected);
  }
}

class MathLibrary : public testing::TestWithParam<int> {};

} // namespace

TEST_P(MathLibrary, F32) { checkLibrary<float>(GetParam(), "float"); }
TEST_P(MathLibrary, F64) { checkLibrary<double>(GetParam(), "double"); }
INSTANTIATE_TEST_SUITE_P(Architectures, MathLibrary,
                         testing::ValuesIn(architectures));

TEST(Approximation, UsesMuchOfItsBoundButNoMore) {
  struct Bound {
    const char *mnemonic;
    double (*exact)(double);
    double error;
    /// The error is relative to the result, or to this if that is larger.
    double floor = 0;
  };
  const Bound bounds[] = {
      {"tanh", std::tanh, 0x1p-11},
      {"ex2", std::exp2, 0x1p-22},
      {"rcp", [](double x) { return 1 / x; }, 0x1p-23},
      {"sqrt", std::sqrt, 0x1p-23},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, std::exp2(-22.9)},
      {"lg2", std::log2, 0x1p-22, 1},
      {"sin", std::sin, std::exp2(-20.5), 1},
      {"cos", std::cos, std::exp2(-20.5), 1}};
  std::vector<std::array<uint64_t, 3>> inputs;
  for (uint32_t bits = 0x38000000; bits < 0x40C00000; bits += 9973)
    inputs.push_back({bits});
  Simulator sim;
  for (const Bound &bound : bounds) {
    std::vector<uint64_t> results = sim.evaluate(
        fmt::format("{}.approx.f32 d32, a32", bound.mnemonic), inputs);
    double worst = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      double exact = bound.exact(
          std::bit_cast<float>(static_cast<uint32_t>(inputs[i][0])));
      double actual = std::bit_cast<float>(static_cast<uint32_t>(results[i]));
      worst = std::max(worst, std::abs(actual - exact) /
                                  std::max(std::abs(exact), bound.floor));
    }
    EXPECT_LE(worst, bound.error) << bound.mnemonic;
    EXPECT_GT(worst, std::max(bound.error / 3, 0x1p-24)) << bound.mnemonic;
  }
}

TEST(Approximation, SpecialValuesAreExact) {
  expectResults({
      {"ex2.approx.f32 d32, a32", 0, 0xFF800000},
      {"ex2.approx.f32 d32, a32", 0x7F800000, 0x43000000},
      {"ex2.approx.f32 d32, a32", 0x00400000, 0xC2FE0000},
      {"ex2.approx.ftz.f32 d32, a32", 0, 0xC2FE0000},
      {"ex2.approx.f32 d32, a32", 0x7FFFFFFF, 0x7FC00000},
      {"tanh.approx.f32 d32, a32", 0xBF800000, 0xFF800000},
      {"tanh.approx.f32 d32, a32", 0x80000000, 0x80000000},
      {"rcp.approx.f32 d32, a32", 0xFF800000, 0x80000000},
      {"lg2.approx.f32 d32, a32", 0, 0x3F800000},
      {"div.approx.f32 d32, a32, b32", 0, 0x7F000000, 0x7F000000},
      {"div.full.f32 d32, a32, b32", 0x3F800000, 0x7F000000, 0x7F000000},
  });
}
