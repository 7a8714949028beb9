// Each test plays a device: it takes the reference's results, or computes its
// own in f32, and sees whether the check tells right from wrong.

#include "fusion/Reference/Check.h"

#include "../Support/Testing.h"

#include "fusion/Dialect/Ops.h"
#include "mlir/Parser/Parser.h"

#include <cmath>
#include <numeric>

using namespace fusion;
using testing::HasSubstr;

namespace {
constexpr int64_t count = 1000;

class CheckTest : public testing::Test {
protected:
  CheckTest() { context.loadDialect<FusionDialect, mlir::func::FuncDialect>(); }

  /// Defines a function from `%x`, which holds `values`, to `%y`.
  void define(ElementType element, const std::vector<double> &values,
              const std::string &resultType, const std::string &body) {
    TensorType type{element, {static_cast<int64_t>(values.size())}};
    arguments.clear();
    arguments.push_back(makeTensor(type, values));
    module = mlir::parseSourceString<mlir::ModuleOp>(
        fmt::format("!x = {}\n!y = {}\nfunc.func @main(%x: !x) -> !y {{\n{}\n"
                    "return %y : !y\n}}",
                    toString(type), resultType, body),
        &context);
    ASSERT_TRUE(module);
    expected = unwrap(interpret(getFunction(), arguments));
  }

  /// The verdict on a device that gives `change(reference's value, index)`.
  Verdict judge(const std::function<double(double, int64_t)> &change) {
    std::vector<double> values = getValues(expected[0]);
    for (auto [index, value] : llvm::enumerate(values))
      value = change(value, index);
    return judge(makeTensor(expected[0].getType(), values));
  }

  Verdict judge(const Tensor &result) {
    return unwrap(checkResults(getFunction(), arguments, {&result, 1}))[0];
  }

  Verdict judgeF32Gelu() {
    return judge([&](double, int64_t i) {
      float x = getArgument(i);
      return x / 2 * (1 + std::erf(x / std::sqrt(2.0F)));
    });
  }

  /// The mismatch when only the value at `where` is changed.
  std::string plant(int64_t where,
                    const std::function<double(double)> &change) {
    return judge([&](double value, int64_t index) {
             return index == where ? change(value) : value;
           })
        .mismatch;
  }

  /// The mismatch when every `period`th FP8 code is `distance` too small.
  std::string shiftCodes(int period, int distance) {
    Tensor result =
        unwrap(Tensor::create(expected[0].getType(), expected[0].getBytes()));
    std::span<uint8_t> codes = result.getData<uint8_t>();
    for (size_t i = 1; i < codes.size(); i += period)
      codes[i] -= (codes[i] & 127) >= distance ? distance : 0;
    return judge(result).mismatch;
  }

  float getArgument(int64_t index) const {
    return static_cast<float>(arguments[0].getValue(index));
  }
  mlir::func::FuncOp getFunction() {
    return *module->getOps<mlir::func::FuncOp>().begin();
  }

  mlir::MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Tensor> arguments, expected;
};

std::vector<double> makeWave(double amplitude = 2, double centre = 0) {
  std::vector<double> values(count);
  for (auto [index, value] : llvm::enumerate(values))
    value = centre + amplitude * std::sin(static_cast<double>(index));
  return values;
}

const std::string layerNorm = "%y, %mean, %rstd = fusion.layer_norm %x"
                              " : (!x) -> (!x, tensor<f32>, tensor<f32>)";

std::string quantize(const std::string &operand) {
  return "%scale = arith.constant dense<3.0> : tensor<f32>\n"
         "%y, %amax = fusion.quantize " +
         operand + ", %scale : (!x, tensor<f32>) -> (!y, tensor<f32>)";
}

TEST_F(CheckTest, RejectsAContractedMultiplyAndAdd) {
  define(ElementType::F32, makeWave(), "!x",
         "%0 = arith.mulf %x, %x : !x\n%y = arith.addf %0, %x : !x");
  EXPECT_EQ(judge(expected[0]).precision, std::nullopt);
  Verdict verdict = judge([&](double, int64_t i) {
    return std::fma(getArgument(i), getArgument(i), getArgument(i));
  });
  EXPECT_THAT(verdict.mismatch, HasSubstr("differ, where none may"));
}

TEST_F(CheckTest, TellsLargeIntegersApart) {
  define(ElementType::I64, {0x1p60}, "!x", "%y = arith.addi %x, %x : !x");
  expected[0].getData<int64_t>()[0] += 1;
  EXPECT_THAT(judge(expected[0]).mismatch,
              HasSubstr("is 2305843009213693953 at [0], but the reference "
                        "gives 2305843009213693952"));
}

TEST_F(CheckTest, FollowsTheNarrowestTypeAfterAnInexactOp) {
  const std::string throughBf16 =
      "%1 = arith.truncf %0 : !x to tensor<1000xbf16>\n"
      "%2 = arith.extf %1 : tensor<1000xbf16> to !x\n";
  define(ElementType::F32, makeWave(), "!x",
         "%0 = math.exp %x : !x\n" + throughBf16 + "%y = arith.negf %2 : !x");
  EXPECT_EQ(judge(expected[0]).precision, ElementType::BF16);
  define(ElementType::F32, makeWave(), "!x",
         "%0 = arith.negf %x : !x\n" + throughBf16 + "%y = math.exp %2 : !x");
  EXPECT_EQ(judge(expected[0]).precision, ElementType::F32);
}

TEST_F(CheckTest, SeesIntoKernels) {
  define(ElementType::F32, {1, 2, 3}, "tensor<f32>", R"(
    %copy, %partials = fusion.kernel "k" -> !x, tensor<4xf32> {
      %0 = fusion.copy %x : !x
      fusion.yield %0 : !x
    }, {
      %0 = fusion.approx exp2 %x : !x
      %1 = fusion.partial_reduce max %0 axes [0] : (!x) -> tensor<4xf32>
      fusion.yield %1 : tensor<4xf32>
    }
    %y = fusion.reduce max %partials axes [0] : (tensor<4xf32>) -> !y)");
  EXPECT_EQ(expected[0].getValue(0), 8);
  EXPECT_EQ(judge(expected[0]).precision, ElementType::F32);
}

TEST_F(CheckTest, HoldsADropoutMaskExactly) {
  define(ElementType::F32, makeWave(), "tensor<1000xi1>",
         "%0 = math.exp %x : !x\n"
         "%seed = arith.constant dense<7> : tensor<2xi64>\n"
         "%1, %y = fusion.dropout %0, %seed {p = 0.5}"
         " : (!x, tensor<2xi64>) -> (!x, !y)");
  EXPECT_THAT(plant(9, [](double kept) { return 1 - kept; }),
              HasSubstr("1 of 1000 values differ"));
}

TEST_F(CheckTest, RejectsOneWrongValue) {
  define(ElementType::F32, makeWave(), "!x", "%y = math.exp %x : !x");
  EXPECT_EQ(plant(999, [](double y) { return y * (1 + 1e-5); }), "");
  EXPECT_THAT(plant(999, [](double y) { return y * (1 + 2e-4); }),
              HasSubstr("at [999]"));
  EXPECT_THAT(plant(3, [](double) { return NAN; }), HasSubstr("is nan at [3]"));
  EXPECT_THAT(plant(3, [](double) { return INFINITY; }), HasSubstr("is inf"));
}

TEST_F(CheckTest, RejectsANumberWhereNanBelongs) {
  define(ElementType::F32, {-1, 2}, "!x", "%y = math.log %x : !x");
  EXPECT_EQ(judge(expected[0]).mismatch, "");
  EXPECT_THAT(plant(0, [](double) { return 0; }), HasSubstr("gives nan"));
}

TEST_F(CheckTest, LetsNoHugeValueExcuseTheRest) {
  define(ElementType::F32, {0, 0.5, 1, 80}, "!x", "%y = math.exp %x : !x");
  EXPECT_NE(plant(1, [](double y) { return y + 0.001; }), "");
}

TEST_F(CheckTest, RejectsAnUnbiasedVariance) {
  define(ElementType::F32, makeWave(), "!x", layerNorm);
  Verdict verdict = judge(
      [](double y, int64_t) { return y * std::sqrt((count - 1.0) / count); });
  EXPECT_NE(verdict.mismatch, "");
}

TEST_F(CheckTest, RejectsTheOtherGelu) {
  define(ElementType::F32, makeWave(), "!x",
         "%y = fusion.activation gelu_tanh %x : !x");
  EXPECT_THAT(judgeF32Gelu().mismatch, HasSubstr("outside the tolerance"));
}

TEST_F(CheckTest, AcceptsAnF32GeluWhereItCancels) {
  define(ElementType::F32, makeWave(0.5, -5), "!x",
         "%y = fusion.activation gelu %x : !x");
  Verdict verdict = judgeF32Gelu();
  EXPECT_EQ(verdict.mismatch, "");
  EXPECT_GT(verdict.illConditioned, 0);
}

TEST_F(CheckTest, AcceptsAnF32NormFarFromZero) {
  define(ElementType::F32, makeWave(1, 3000), "!x", layerNorm);
  std::span<const float> x = arguments[0].getData<float>();
  float mean = std::accumulate(x.begin(), x.end(), 0.0F) / count;
  float squares = 0;
  for (float value : x)
    squares += (value - mean) * (value - mean);
  auto normalizeBy = [&](float variance) {
    return judge([&](double, int64_t i) {
      return (x[i] - mean) / std::sqrt(variance + 1e-6F);
    });
  };
  EXPECT_EQ(normalizeBy(squares / count).mismatch, "");
  // The one-pass formula loses the variance here.
  float raw = std::inner_product(x.begin(), x.end(), x.begin(), 0.0F) / count;
  EXPECT_NE(normalizeBy(raw - mean * mean).mismatch, "");
}

TEST_F(CheckTest, AcceptsASumThatCancelsButNotALostTerm) {
  define(ElementType::F32, {1e4, 1.0001, -1e4, -1}, "tensor<f32>",
         "%y = fusion.reduce sum %x axes [0] : (!x) -> !y");
  EXPECT_EQ(plant(0, [](double) { return 0; }), "");
  EXPECT_NE(plant(0, [](double sum) { return sum + 1; }), "");
}

TEST_F(CheckTest, AcceptsAFlipOnlyOnTheEdge) {
  define(ElementType::F32, {std::log(3.0), std::log(3.5)}, "tensor<2xi32>",
         "%0 = math.exp %x : !x\n%y = arith.fptosi %0 : !x to !y");
  EXPECT_EQ(plant(0, [](double y) { return y == 3 ? 2 : 3; }), "");
  EXPECT_NE(plant(1, [](double y) { return y - 1; }), "");
}

TEST_F(CheckTest, AcceptsFewFp8CodesThatAreOneOff) {
  define(ElementType::BF16, makeWave(), "tensor<1000xf8E4M3FN>",
         "%0 = fusion.activation silu %x : !x\n" + quantize("%0"));
  EXPECT_EQ(shiftCodes(/*period=*/100, /*distance=*/1), "");
  EXPECT_THAT(shiftCodes(/*period=*/10, /*distance=*/1),
              HasSubstr("one FP8 code off"));
  EXPECT_THAT(shiftCodes(/*period=*/count, /*distance=*/2),
              HasSubstr("outside the tolerance"));
}

TEST_F(CheckTest, AcceptsAnEigenvectorsOtherSignButNoOtherVector) {
  define(ElementType::F32, {4, 1, 2, 1, 7, 3, 2, 3, -5}, "tensor<3x3xf32>",
         "%a = fusion.reshape %x : (!x) -> !y\n"
         "%w, %y, %info = fusion.eigh %a"
         "    : (!y) -> (tensor<3xf32>, !y, tensor<i32>)");
  Verdict negated =
      judge([](double v, int64_t i) { return i % 3 == 1 ? -v : v; });
  EXPECT_EQ(negated.mismatch, "");
  EXPECT_EQ(negated.illConditioned, 0);
  EXPECT_NE(plant(4, [](double v) { return -v; }), "");
  EXPECT_NE(judge([](double v, int64_t) { return 1.01 * v; }).mismatch, "");
}

TEST_F(CheckTest, HoldsAPlainQuantizeExactly) {
  define(ElementType::BF16, makeWave(), "tensor<1000xf8E4M3FN>",
         quantize("%x"));
  EXPECT_NE(shiftCodes(/*period=*/count, /*distance=*/1), "");
}
} // namespace
