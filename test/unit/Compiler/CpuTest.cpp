#include "../Support/Testing.h"

#include "fusion/Compiler/Compiler.h"
#include "fusion/Jit/CpuCode.h"
#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/HostCalls.h"

#include <cmath>
#include <thread>

using namespace fusion;
using testing::HasSubstr;

namespace {
Result<ExecutablePtr> loadOnCpu(Plan plan, int threads = 0) {
  FUSION_TRY(linkCpuCode(plan));
  Result<DevicePtr> cpu = openCpu(threads);
  FUSION_TRY(cpu);
  return (*cpu)->load(std::move(plan));
}

Tensor runOn(const ExecutablePtr &executable, const Tensor &x) {
  return std::move(unwrap(runOnTensors(*executable, {&x, 1})).front());
}

class CpuTest : public FolderTest {
protected:
  /// A program from `!x` to `!y`, whose `body` takes `%x` and gives `%y`.
  Plan compileBody(const std::string &x, const std::string &y,
                   const std::string &body) {
    std::string path = getPath("program.mlir");
    std::ofstream(path) << "!x = " << x << "\n!y = " << y
                        << "\nfunc.func @main(%x: !x) -> !y {\n"
                        << body << "\nreturn %y : !y\n}";
    Program program = unwrap(Program::load(path, ""));
    CompileRequest request{unwrap(resolveShapes(program, {}))};
    return unwrap(compile(program, request, Target(CpuTarget::getNative()),
                          compiler))
        .plans.front();
  }

  Tensor run(const Tensor &x, ElementType result, const std::string &body) {
    Plan plan = compileBody(toString(x.getType()),
                            toString({result, x.getType().shape}), body);
    return runOn(unwrap(loadOnCpu(plan)), x);
  }

  KernelCompiler compiler{{/*folder=*/""}};
};

/// Floats of every size and sign, zeros, infinities and NaNs among them. Those
/// of bf16 come with the ties and the near misses around them.
Tensor sampleFloats() {
  std::vector<double> values;
  for (uint32_t high = 0; high < 1 << 16; ++high)
    for (uint32_t low :
         {0U, 1U, 0x7fffU, 0x8000U, 0x8001U, 0xffffU, high * 40503 & 0xffff})
      values.push_back(std::bit_cast<float>(high << 16 | low));
  return makeTensor({ElementType::F32, {std::ssize(values)}}, values);
}

bool isSame(double a, double b) {
  return std::isnan(a) ? std::isnan(b)
                       : a == b && std::signbit(a) == std::signbit(b);
}

/// In units of the last place of `wanted`, as a `Float`.
template <typename Float>
double getError(double got, long double wanted) {
  using Limits = std::numeric_limits<Float>;
  if (isSame(got, Float(wanted)))
    return 0;
  if (wanted == 0 || !std::isfinite(got) || !std::isfinite(wanted))
    return INFINITY;
  int exponent = std::max(std::ilogb(wanted) + 1, Limits::min_exponent);
  return std::ldexp(std::abs(got - wanted), Limits::digits - exponent);
}
} // namespace

TEST_F(CpuTest, RoundsToNarrowFloatsExactly) {
  Tensor x = sampleFloats();
  std::vector<double> values = getValues(x);
  auto expect = [&](ElementType type, const char *op, Overflow overflow) {
    std::vector<double> got =
        getValues(run(x, type, fmt::format("%y = {} %x : !x to !y", op)));
    FloatFormat format = *getFloatFormat(type);
    for (size_t i = 0; i < got.size(); ++i)
      ASSERT_PRED2(isSame, got[i],
                   format.decode(format.encode(values[i], overflow)))
          << op << " of " << values[i] << " to " << toString(type);
  };
  using enum ElementType;
  for (ElementType type : {BF16, F16, F8E4M3FN, F8E5M2})
    expect(type, "arith.truncf", Overflow::NonFinite);
  for (ElementType type : {F8E4M3FN, F8E5M2})
    expect(type, "fusion.saturate", Overflow::Saturate);
}

TEST_F(CpuTest, FunctionsAreWithinThreeUnitsInTheLastPlace) {
  Tensor narrow = sampleFloats();
  std::vector<double> values = getValues(narrow);
  Tensor wide = makeTensor({ElementType::F64, narrow.getType().shape}, values);
  const std::pair<const char *, long double (*)(long double)> functions[] = {
      {"exp", expl},   {"expm1", expm1l}, {"log", logl}, {"log1p", log1pl},
      {"tanh", tanhl}, {"erf", erfl},     {"sin", sinl}, {"cos", cosl}};
  for (auto [name, exact] : functions) {
    std::string body = fmt::format("%y = math.{} %x : !x", name);
    std::vector<double> f32 = getValues(run(narrow, ElementType::F32, body));
    std::vector<double> f64 = getValues(run(wide, ElementType::F64, body));
    std::pair<double, double> worst;
    for (size_t i = 0; i < values.size(); ++i) {
      long double wanted = exact(values[i]);
      double error = std::max(getError<float>(f32[i], wanted),
                              getError<double>(f64[i], wanted));
      worst = std::max(worst, {error, values[i]});
    }
    EXPECT_LE(worst.first, 3) << name << " of " << worst.second;
  }
}

TEST_F(CpuTest, ExtremaPropagateNansOfEitherSign) {
  double nan = NAN, infinity = INFINITY;
  Tensor x = makeTensor({ElementType::F32, {4, 2}},
                        {infinity, -nan, nan, -infinity, -0.0, 0, -2, -3});
  for (auto [kind, zero, last] :
       {std::tuple("max", 0.0, -2.0), {"min", -0.0, -3.0}}) {
    Plan plan = compileBody(
        "tensor<4x2xf32>", "tensor<4xf32>",
        fmt::format("%y = fusion.reduce {} %x axes [1] : (!x) -> !y", kind));
    std::vector<double> got = getValues(runOn(unwrap(loadOnCpu(plan)), x));
    EXPECT_TRUE(
        std::ranges::equal(got, std::array{nan, nan, zero, last}, isSame))
        << kind;
  }
}

TEST_F(CpuTest, WritesLargeResultsAtAnyAlignment) {
  constexpr size_t count = 4 << 20;
  std::string type = fmt::format("tensor<{}xf32>", count);
  ExecutablePtr executable =
      unwrap(loadOnCpu(compileBody(type, type, "%y = arith.negf %x : !x")));
  std::vector<float> x(count, 1);
  for (size_t shift = 1; shift <= 16; ++shift) {
    std::vector<float> y(count + 17);
    std::array tensors = {std::bit_cast<uint64_t>(x.data()),
                          std::bit_cast<uint64_t>(&y[shift])};
    ASSERT_EQ(getMessage(executable->execute({tensors}, nullptr)), "");
    EXPECT_EQ(std::count(&y[shift], &y[shift + count], -1), count);
    EXPECT_EQ(std::ranges::count(y, 0), 17);
  }
}

TEST_F(CpuTest, ManyThreadsCallOneExecutable) {
  ExecutablePtr executable = unwrap(loadOnCpu(
      compileBody("tensor<256x256xbf16>", "tensor<256x256xbf16>",
                  "%0 = fusion.dot %x, %x contract [1] x [0] : (!x, !x) -> !y\n"
                  "%y = arith.negf %0 : !y"),
      /*threads=*/2));
  std::vector<std::jthread> callers;
  for (double value : {1, 2, 4, 8})
    callers.emplace_back([&, value] {
      Tensor x = makeTensor(executable->getPlan().arguments[0],
                            std::vector(256 * 256, value));
      for (int call = 0; call < 20; ++call)
        EXPECT_THAT(getValues(runOn(executable, x)),
                    testing::Each(-256 * value * value));
    });
}

TEST_F(CpuTest, BatchSizesShareTheirCode) {
  for (int rows : {2, 77, 500}) {
    std::string type = fmt::format("tensor<{}x768xf32>", rows);
    compileBody(type, type, "%y = fusion.softmax %x : !x");
  }
  EXPECT_EQ(compiler.getCpuCompilationCount(), 1);
}

TEST_F(CpuTest, RefusesWhatItCannotRun) {
  Plan plan =
      compileBody("tensor<4xf32>", "tensor<4xf32>", "%y = arith.negf %x : !x");
  EXPECT_THAT(getMessage(loadOnCpu(plan, -1)), HasSubstr("thread count is -1"));

  Plan damaged = plan;
  damaged.kernels[0].object = "not an object file";
  EXPECT_THAT(getMessage(loadOnCpu(damaged)), HasSubstr("cannot link"));
  plan.cpuFeatures = "+imaginary";
  EXPECT_THAT(getMessage(loadOnCpu(plan)), HasSubstr("a CPU with imaginary"));
  plan.architecture = 90;
  plan.cpuFeatures.clear();
  EXPECT_THAT(getMessage(loadOnCpu(plan)), HasSubstr("compiled for sm_90"));
}
