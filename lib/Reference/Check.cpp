// A tolerance that follows the type and the magnitude settles almost every
// value. It can't know of a cancellation, or of a rounding that flips before a
// `floor`. So when it rejects values, the reference runs again, perturbed by
// the errors that a device may make. If that moves a value about as far as the
// device did, the value is ill-conditioned, and the device is not at fault.

#include "fusion/Reference/Check.h"

#include "AlignVectors.h"
#include "Evaluation.h"
#include "Precision.h"

#include <cfloat>

using namespace fusion;
using namespace fusion::reference;

/// How many pairs of perturbed runs a value gets.
static constexpr int maxPerturbations = 6;
/// How much further than a perturbed run a device may stray.
static constexpr double spreadFactor = 4;
/// The share of an inexact FP8 result that may be one code off.
static constexpr double flippedShare = 0.02;
/// The share of a result that may be excused as ill-conditioned.
static constexpr double excusedShare = 0.05;

static double getRelativeTolerance(ElementType precision) {
  switch (precision) {
  case ElementType::F64:
    return 1e-11;
  case ElementType::F32:
    return 3e-5;
  default:
    // Two units in the last place.
    return std::ldexp(2, -getFloatFormat(precision)->mantissaBits);
  }
}

/// The error that underflow alone may cause. Approximate instructions take
/// f32's subnormals as zero, and an activation multiplies what they lose.
static double getUnderflowTolerance(ElementType precision) {
  if (precision == ElementType::F64)
    return DBL_MIN;
  return precision == ElementType::F16 ? f16Format.decode(1) : 128.0 * FLT_MIN;
}

/// The power of two at or below the median size of the finite, non-zero values.
/// Unlike a mean, it keeps a few huge values from excusing errors in the rest.
static double getTypicalMagnitude(const Tensor &tensor) {
  std::array<int64_t, 2048> counts{};
  Chunk<double> values;
  forEachChunk(tensor.getValueCount(), [&](int64_t first, size_t n) {
    tensor.read(first, std::span(values.data(), n));
    for (size_t i = 0; i < n; ++i)
      ++counts[std::bit_cast<uint64_t>(values[i]) >> 52 & 2047];
  });
  counts.front() = counts.back() = 0;
  int64_t remaining = (llvm::sum_of(counts) + 1) / 2;
  uint64_t exponent = 0;
  while (remaining > 0)
    remaining -= counts[++exponent];
  return std::bit_cast<double>(exponent << 52);
}

static std::string formatPosition(const TensorType &type, int64_t index) {
  const char *part = "";
  if (isComplex(type.element)) {
    part = index % 2 ? " (imaginary part)" : " (real part)";
    index /= 2;
  }
  std::vector<int64_t> position(type.shape.size());
  for (size_t axis = position.size(); axis-- > 0; index /= type.shape[axis])
    position[axis] = index % type.shape[axis];
  return fmt::format("[{}]{}", fmt::join(position, ", "), part);
}

static bool isSame(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

namespace {
/// One result, and those of its values that are not yet accounted for.
class Comparison {
public:
  Comparison(const Tensor &actual, const Tensor &expected,
             std::optional<ElementType> precision)
      : actual(actual), expected(expected), verdict{precision} {
    ElementType type = expected.getType().element;
    if (precision && !isInteger(type)) {
      relative = getRelativeTolerance(*precision);
      absolute = std::max(relative * getTypicalMagnitude(expected),
                          getUnderflowTolerance(*precision));
    }
    Chunk<double> got, wanted;
    forEachChunk(expected.getValueCount(), [&](int64_t first, size_t n) {
      actual.read(first, std::span(got.data(), n));
      expected.read(first, std::span(wanted.data(), n));
      for (size_t i = 0; i < n; ++i)
        classify(first + i, got[i], wanted[i]);
    });
  }

  /// How many values stand between the result and a pass.
  size_t countDisputed() const {
    double allowed = flippedShare * expected.getValueCount() + 1;
    return outliers.size() + (flips.size() > allowed ? flips.size() : 0);
  }
  bool needsPerturbation() const {
    return verdict.precision && countDisputed();
  }

  /// Excuses the values that `perturbed` shows to be ill-conditioned.
  void excuse(const Tensor &perturbed) {
    auto isExcused = [&](int64_t index) {
      double got = actual.getValue(index), wanted = expected.getValue(index);
      double moved = perturbed.getValue(index);
      if (isSame(moved, wanted))
        return false;
      if (isSame(got, moved))
        return true;
      // On the edge of a domain or a range, all that is known is the size.
      if (!std::isfinite(wanted))
        wanted = 0;
      return std::isfinite(moved) &&
             std::abs(got - wanted) <=
                 getTolerance(wanted) + spreadFactor * std::abs(moved - wanted);
    };
    verdict.illConditioned += std::erase_if(outliers, isExcused);
    verdict.illConditioned += std::erase_if(flips, isExcused);
  }

  Verdict conclude() {
    verdict.flippedCodes = std::ssize(flips);
    if (countDisputed() == 0) {
      int64_t count = expected.getValueCount();
      // One value is spared too, unless it is the only one.
      verdict.isInconclusive =
          verdict.illConditioned > (count > 1 ? excusedShare * count + 1 : 0);
      return verdict;
    }
    bool onlyFlips = outliers.empty();
    const std::vector<int64_t> &disputed = onlyFlips ? flips : outliers;
    int64_t index = disputed.front();
    verdict.mismatch = fmt::format(
        "is {} at {}, but the reference gives {}; {} of {} values {}",
        actual.formatValue(index), formatPosition(expected.getType(), index),
        expected.formatValue(index), disputed.size(), expected.getValueCount(),
        onlyFlips           ? "are one FP8 code off, which is too many"
        : verdict.precision ? "are outside the tolerance"
                            : "differ, where none may");
    return verdict;
  }

private:
  double getTolerance(double wanted) const {
    return absolute + relative * std::abs(wanted);
  }

  void classify(int64_t index, double got, double wanted) {
    // A double can't tell large integers apart.
    bool isI64 = expected.getType().element == ElementType::I64;
    if (isI64 ? actual.getData<int64_t>()[index] ==
                    expected.getData<int64_t>()[index]
              : isSame(got, wanted))
      return;
    double error = std::abs(got - wanted);
    if (!std::isfinite(error))
      return outliers.push_back(index);
    verdict.largestError = std::max(verdict.largestError, error);
    if (relative != 0 && error <= getTolerance(wanted))
      return;
    (isFlippedCode(index) ? flips : outliers).push_back(index);
  }

  bool isFlippedCode(int64_t index) const {
    ElementType type = expected.getType().element;
    if (!verdict.precision || !isFp8(type))
      return false;
    auto getRank = [&](const Tensor &tensor) {
      int code = tensor.getData<uint8_t>()[index];
      return code < 128 ? code : 128 - code;
    };
    return std::abs(getRank(actual) - getRank(expected)) == 1;
  }

  const Tensor &actual;
  const Tensor &expected;
  Verdict verdict;
  double relative = 0;
  double absolute = 0;
  std::vector<int64_t> outliers;
  /// FP8 values that are a neighbour of the right one.
  std::vector<int64_t> flips;
};
} // namespace

static Status excuseIllConditioned(mlir::func::FuncOp function,
                                   std::span<const Tensor> arguments,
                                   std::span<const Tensor> results,
                                   std::span<Comparison> comparisons,
                                   InterpreterOptions options) {
  auto countOpen = [&] {
    size_t count = 0;
    for (const Comparison &comparison : comparisons)
      count += comparison.needsPerturbation() ? comparison.countDisputed() : 0;
    return count;
  };
  for (int seed = 1; seed <= maxPerturbations && countOpen(); ++seed) {
    size_t before = countOpen();
    // A value on the edge of a rounding crosses it in one of the two runs.
    for (int perturbation : {seed, -seed}) {
      options.perturbation = perturbation;
      auto perturbed = interpret(function, arguments, options);
      FUSION_TRY(perturbed);
      alignVectors(function, results, *perturbed);
      for (auto [comparison, tensor] : llvm::zip_equal(comparisons, *perturbed))
        if (comparison.needsPerturbation())
          comparison.excuse(tensor);
    }
    // Each pair excuses most of what can be, so many that stay are wrong.
    if (countOpen() > std::max<size_t>(100, before / 10 * 9))
      break;
  }
  return {};
}

Result<std::vector<Verdict>> fusion::checkResults(
    mlir::func::FuncOp function, std::span<const Tensor> arguments,
    std::span<const Tensor> results, InterpreterOptions options) {
  Result<std::vector<Tensor>> expected =
      interpret(function, arguments, options);
  FUSION_TRY(expected);
  if (results.size() != expected->size())
    return makeError("the device gave {} results, but the function has {}",
                     results.size(), expected->size());

  for (auto [index, got, wanted] : llvm::enumerate(results, *expected))
    if (got.getType() != wanted.getType())
      return makeError("result {} is {}, but the function gives {}", index,
                       toString(got.getType()), toString(wanted.getType()));
  alignVectors(function, results, *expected);

  std::vector<Comparison> comparisons;
  for (auto [got, wanted, precision] :
       llvm::zip_equal(results, *expected, getResultPrecisions(function)))
    comparisons.emplace_back(got, wanted, precision);
  FUSION_TRY(excuseIllConditioned(function, arguments, results, comparisons,
                                  std::move(options)));

  std::vector<Verdict> verdicts;
  verdicts.reserve(comparisons.size());
  for (Comparison &comparison : comparisons)
    verdicts.push_back(comparison.conclude());
  return verdicts;
}
