// Elementary functions as polynomials, within a few units in the last place.
// Upstream's take subnormals for zero, and serve only f32. The rare functions
// call the C library for each lane.

#include "Expansions.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::arith;
using namespace fusion;
using namespace fusion::cpu;

static bool isF64(Lanes x) { return x.getElementType().isF64(); }
static int getFractionBits(Lanes x) { return isF64(x) ? 52 : 23; }
static int getBias(Lanes x) { return isF64(x) ? 1023 : 127; }

/// The constant term comes first.
static Lanes evaluatePolynomial(Lanes x, ArrayRef<double> coefficients) {
  Lanes sum = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, coefficient);
  return sum;
}

/// `1 / first!`, `1 / (first + step)!` and so on.
static SmallVector<double> getInverseFactorials(int first, int last, int step) {
  SmallVector<double> inverses;
  double factorial = 1;
  for (int n = 1; n <= last; ++n) {
    factorial *= n;
    if (n >= first && (n - first) % step == 0)
      inverses.push_back(1 / factorial);
  }
  return inverses;
}

/// `2^n` for a whole `n` in the range of exponents; 0 just below that, and
/// infinity just above.
static Lanes getPowerOfTwo(Lanes n) {
  // The sum has the biased exponent in its low bits.
  Lanes biased = n + (std::ldexp(1, getFractionBits(n)) + getBias(n));
  return (biased.getBits() << getFractionBits(n)).bitcast(n.getElementType());
}

static Lanes buildApproximateExp2(Lanes x) {
  // These minimize the relative error from 0 to 1.
  constexpr double coefficients[] = {1,
                                     0.693147063,
                                     0.240229309,
                                     0.0554852821,
                                     0.00967545155,
                                     0.00124678446,
                                     0.000216129192};
  x = x.atLeast(-127).atMost(128);
  Lanes whole = x.apply<math::FloorOp>();
  Lanes fraction = evaluatePolynomial(x - whole, coefficients);
  return fraction * getPowerOfTwo(whole);
}

namespace {
/// `e^x` is `2^n * (1 + rest)`.
struct Exponential {
  Lanes n, rest;
};
} // namespace

static Exponential splitExponential(Lanes x) {
  using std::numbers::ln2;
  double high = isF64(x) ? ln2 : float(ln2);
  double low = (ln2 - high) + 2.3190468138462996e-17;
  Lanes n = (x * std::numbers::log2e).apply<math::RoundEvenOp>();
  Lanes r = fma(n, -low, fma(n, -high, x));
  Lanes tail =
      evaluatePolynomial(r, getInverseFactorials(2, isF64(x) ? 13 : 7, 1));
  return {n, fma(r * r, tail, r)};
}

/// In two steps, which reach both the subnormals and the largest numbers.
static Lanes scale(Lanes x, Lanes n) {
  Lanes half = (n * 0.5).apply<math::FloorOp>();
  Lanes partly = x * getPowerOfTwo(half);
  return partly * getPowerOfTwo(n - half);
}

static Lanes buildExp(Lanes x) {
  double limit = getBias(x);
  auto [n, rest] = splitExponential(x.atLeast(-limit).atMost(limit));
  return scale(rest + 1, n);
}

/// For `x` of at most 80, or NaN.
static Lanes buildSmallExpM1(Lanes x) {
  auto [n, rest] = splitExponential(x.atLeast(-80));
  Lanes power = getPowerOfTwo(n);
  return fma(rest, power, power - 1).unless(x.equals(0), x);
}

static Lanes buildExpM1(Lanes x) {
  Lanes small = buildSmallExpM1(x.atMost(80));
  Lanes large = buildExp(x);
  return small.unless(x > 80, large);
}

static Lanes buildTanh(Lanes x) {
  Lanes grown = buildSmallExpM1(x.abs().atMost(20) * 2);
  return (grown / (grown + 2)).apply<math::CopySignOp>(x);
}

static Lanes buildLog(Lanes x) {
  Type element = x.getElementType();
  int fractionBits = getFractionBits(x);
  Lanes isSubnormal = x < std::ldexp(1, 1 - getBias(x));
  Lanes bits = x.unless(isSubnormal, x * 0x1p64).getBits();
  // x is 2^n * m, with m from sqrt(1/2) to sqrt(2).
  Lanes fromLeast = bits - x.like(std::sqrt(0.5)).getBits();
  Lanes exponent = fromLeast.apply<ShRSIOp>(fractionBits);
  Lanes m = (bits - (exponent << fractionBits)).bitcast(element);
  Lanes n = exponent.resize(32).convert<SIToFPOp>(element);
  n = n.unless(isSubnormal, n - 64);

  // log(m) is 2 * atanh(s), and 2 * s is f - s * f.
  Lanes f = m - 1;
  Lanes s = f / (m + 1);
  Lanes square = s * s;
  SmallVector<double> series;
  for (int k = 3; k <= (isF64(x) ? 21 : 9); k += 2)
    series.push_back(-2.0 / k);
  Lanes deficit = fma(square, evaluatePolynomial(square, series), f);
  Lanes log = fma(n, std::numbers::ln2, f - s * deficit);
  log = log.unless(x.compare(CmpFPredicate::UEQ, INFINITY), x);
  log = log.unless(x < 0, NAN);
  return log.unless(x.equals(0), -INFINITY);
}

static Lanes buildLog1p(Lanes x) {
  // The quotient makes up for what rounding the sum lost.
  Lanes sum = x + 1;
  Lanes log = buildLog(sum);
  log = log * (x / (sum - 1));
  Lanes isTiny = sum.equals(1);
  return log.unless(isTiny | x.equals(INFINITY), x);
}

static Lanes callLibrary(StringRef name, ArrayRef<Lanes> operands) {
  Lanes x = operands.front();
  Emitter &e = x.getEmitter();
  Type element = x.getElementType();
  std::string symbol = (name + (isF64(x) ? "" : "f")).str();
  auto module = e.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<func::FuncOp>(symbol);
  if (!function) {
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointToStart(module.getBody());
    function = e.make<func::FuncOp>(
        symbol, e.getFunctionType(SmallVector<Type>(operands.size(), element),
                                  element));
    function.setPrivate();
  }
  SmallVector<Value> arguments(operands.begin(), operands.end());
  if (x.getCount() == 1)
    return {e, e.make<func::CallOp>(function, arguments).getResult(0)};

  Value first = e.index(0), end = e.index(x.getCount()), step = e.index(1);
  auto loop = e.make<scf::ForOp>(first, end, step, Value(x));
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(loop.getBody());
  OpFoldResult lane = loop.getInductionVar();
  for (Value &argument : arguments)
    argument = e.make<vector::ExtractOp>(argument, lane);
  Value result = e.make<func::CallOp>(function, arguments).getResult(0);
  Value results =
      e.make<vector::InsertOp>(result, loop.getRegionIterArg(0), lane);
  e.make<scf::YieldOp>(results);
  return {e, loop.getResult(0)};
}

/// An f32 is reduced in f64, which is exact enough for all but huge angles.
static Lanes buildSine(Lanes x, bool isCosine) {
  StringRef name = isCosine ? "cos" : "sin";
  if (isF64(x))
    return callLibrary(name, x);
  Emitter &e = x.getEmitter();
  Lanes wide = x.convert<ExtFOp>(e.getF64Type());
  double phase = isCosine ? 0.5 : 0;
  Lanes turns =
      fma(wide, std::numbers::inv_pi, phase).apply<math::RoundEvenOp>();
  Lanes multiple = turns - phase;
  Lanes rest = fma(multiple, -1.2246467991473532e-16,
                   fma(multiple, -std::numbers::pi, wide));
  Lanes r = rest.convert<TruncFOp>(x.getElementType());
  Lanes square = (r * r).apply<NegFOp>();
  Lanes tail = evaluatePolynomial(square, getInverseFactorials(3, 13, 2));
  Lanes sign = (turns + 0x1.8p52).getBits().resize(32) << 31;
  Lanes sine =
      (fma(r * square, tail, r).getBits() ^ sign).bitcast(x.getElementType());
  if (!isCosine)
    sine = sine.unless(x.equals(0), x);

  Lanes isHuge = x.abs() > 0x1p30;
  Value anyIsHuge = isHuge;
  if (x.getCount() > 1)
    anyIsHuge = e.make<vector::ReductionOp>(vector::CombiningKind::OR, isHuge);
  auto choice = e.make<scf::IfOp>(Value(x).getType(), anyIsHuge,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(choice.thenBlock());
  e.make<scf::YieldOp>(Value(sine.unless(isHuge, callLibrary(name, x))));
  e.setInsertionPointToStart(choice.elseBlock());
  e.make<scf::YieldOp>(Value(sine));
  return {e, choice.getResult(0)};
}

static Lanes buildErf(Lanes x) {
  if (isF64(x))
    return callLibrary("erf", x);
  // These minimize the error of erf(x) / x - 1 in x^2, up to 1,
  constexpr double nearZero[] = {0.128379121,   -0.376123548,  0.112804122,
                                 -0.0267177187, 0.00492479978, -0.000566019211};
  // and these that of log2(1 - erf(x)), from there until erf rounds to 1.
  constexpr double beyond[] = {-0.000951113645, -1.62413216,  -0.923918307,
                               -0.145827711,    0.0300639477, -0.00388121232,
                               0.000229879515};
  Lanes size = x.abs();
  Lanes small = fma(x, evaluatePolynomial(x * x, nearZero), x);
  Lanes complement =
      buildApproximateExp2(evaluatePolynomial(size.atMost(4), beyond));
  Lanes large = (x.like(1) - complement).apply<math::CopySignOp>(x);
  return small.unless(size > 1, large);
}

Value cpu::expandFunction(Emitter &e, Operation *op) {
  Lanes x(e, op->getOperand(0));
  auto callWithBoth = [&](StringRef name) {
    return callLibrary(name, {x, {e, op->getOperand(1)}});
  };
  using namespace math;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ApproxOp approx) -> Value {
        switch (approx.getKind()) {
        case ApproxKind::Exp2:
          return buildApproximateExp2(x);
        case ApproxKind::Reciprocal:
          return x.like(1) / x;
        }
        llvm_unreachable("unknown approximation");
      })
      .Case<AcosOp, AcoshOp, AsinOp, AsinhOp, AtanOp, AtanhOp, CoshOp, ErfcOp,
            Exp2Op, Log2Op, Log10Op, SinhOp, TanOp>([&](Operation *) {
        return callLibrary(op->getName().stripDialect(), x);
      })
      .Case([&](Atan2Op) { return callWithBoth("atan2"); })
      .Case([&](CosOp) { return buildSine(x, /*isCosine=*/true); })
      .Case([&](ErfOp) { return buildErf(x); })
      .Case([&](ExpOp) { return buildExp(x); })
      .Case([&](ExpM1Op) { return buildExpM1(x); })
      .Case([&](LogOp) { return buildLog(x); })
      .Case([&](Log1pOp) { return buildLog1p(x); })
      .Case([&](PowFOp) { return callWithBoth("pow"); })
      .Case([&](RemFOp) { return callWithBoth("fmod"); })
      .Case([&](SinOp) { return buildSine(x, /*isCosine=*/false); })
      .Case([&](TanhOp) { return buildTanh(x); })
      .Default(Value());
}
