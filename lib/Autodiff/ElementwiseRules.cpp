// Gradients of upstream's ops. A rule of several steps works on widened values,
// so that it rounds once.

#include "Rules.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace fusion;

static Expr wideCotangent(Operation *op, Pullback &p) {
  return p.widen(p.cotangent(op->getResult(0)));
}

static void differentiate(arith::AddFOp op, Pullback &p) {
  p.accumulate(op.getLhs(), p.cotangent(op));
  p.accumulate(op.getRhs(), p.cotangent(op));
}

static void differentiate(arith::SubFOp op, Pullback &p) {
  p.accumulate(op.getLhs(), p.cotangent(op));
  p.accumulate(op.getRhs(), -p.cotangent(op));
}

static void differentiate(arith::NegFOp op, Pullback &p) {
  p.accumulate(op.getOperand(), -p.cotangent(op));
}

static void differentiate(arith::MulFOp op, Pullback &p) {
  p.accumulate(op.getLhs(), p.cotangent(op) * p.wrap(op.getRhs()));
  p.accumulate(op.getRhs(), p.cotangent(op) * p.wrap(op.getLhs()));
}

static void differentiate(math::FmaOp op, Pullback &p) {
  p.accumulate(op.getA(), p.cotangent(op) * p.wrap(op.getB()));
  p.accumulate(op.getB(), p.cotangent(op) * p.wrap(op.getA()));
  p.accumulate(op.getC(), p.cotangent(op));
}

// Dividing twice spares the square of the divisor, which could overflow.
static void differentiate(arith::DivFOp op, Pullback &p) {
  Expr divisor = p.widen(op.getRhs());
  Expr share = wideCotangent(op, p) / divisor;
  p.accumulate(op.getLhs(), share);
  Expr quotient = p.widen(op.getLhs()) / divisor;
  p.accumulate(op.getRhs(), -share * quotient);
}

static void differentiate(arith::RemFOp op, Pullback &p) {
  p.accumulate(op.getLhs(), p.cotangent(op));
  Expr remainder = p.widen(op);
  Expr taken = remainder - p.widen(op.getLhs());
  Expr times = taken / p.widen(op.getRhs());
  p.accumulate(op.getRhs(), wideCotangent(op, p) * times);
}

static void differentiate(math::PowFOp op, Pullback &p) {
  Expr dy = wideCotangent(op, p);
  Expr base = p.widen(op.getLhs());
  Expr exponent = p.widen(op.getRhs());
  Expr zero = base.constant(0);
  // Where an operand is 0, the formulas would multiply 0 by infinity.
  Expr slope = exponent * pow(base, exponent - 1.0);
  p.accumulate(op.getLhs(), dy * select(isEqual(exponent, 0.0), zero, slope));
  Expr power = pow(base, exponent);
  Expr growth = power * log(base);
  p.accumulate(op.getRhs(), dy * select(isEqual(base, 0.0), zero, growth));
}

// The operands are scaled first, so that their squares cannot overflow.
static void differentiate(math::Atan2Op op, Pullback &p) {
  Expr a = p.widen(op.getLhs()), b = p.widen(op.getRhs());
  Expr scale =
      p.getBuilder().make<StopGradientOp>(typeOf(a), max(abs(a), abs(b)));
  Expr rise = a / scale, run = b / scale;
  Expr share = wideCotangent(op, p) / (fma(rise, rise, run * run) * scale);
  Expr hasAngle = scale > 0.0;
  p.accumulate(op.getLhs(), select(hasAngle, share * run, 0.0));
  p.accumulate(op.getRhs(), select(hasAngle, -share * rise, 0.0));
}

static void differentiate(math::CopySignOp op, Pullback &p) {
  auto getSign = [&](Value x) {
    return p.getBuilder().make<SignOp>(typeOf(x), x);
  };
  Expr signs = getSign(op.getLhs());
  signs = signs * getSign(op);
  p.accumulate(op.getLhs(), p.cotangent(op) * signs);
}

/// The operand that became the result takes the cotangent, and a tie shares it.
static void differentiateExtremum(Operation *op, Pullback &p) {
  Expr y = p.wrap(op->getResult(0));
  Expr dy = p.cotangent(y);
  Expr lhs = p.wrap(op->getOperand(0)), rhs = p.wrap(op->getOperand(1));
  Expr half = dy * 0.5;
  Expr share = select(isEqual(lhs, rhs), half, dy);
  for (Expr operand : {lhs, rhs})
    p.accumulate(operand, select(isEqual(operand, y), share, 0.0));
}

static void differentiate(arith::SelectOp op, Pullback &p) {
  Expr dy = p.cotangent(op);
  Expr zeros = p.getBuilder().zeros(typeOf(op));
  Expr condition = p.wrap(op.getCondition());
  p.accumulate(op.getTrueValue(), select(condition, dy, zeros));
  p.accumulate(op.getFalseValue(), select(condition, zeros, dy));
}

/// Accumulating converts the cotangent back.
static void differentiateCast(Operation *op, Pullback &p) {
  p.accumulate(op->getOperand(0), p.cotangent(op->getResult(0)));
}

static void differentiate(math::TanhOp op, Pullback &p) {
  p.accumulate(op.getOperand(),
               p.getBuilder().make<TanhBackwardOp>(
                   op.getType(), p.cotangent(op), op.getResult()));
}

/// For functions of one operand. Where a slope alone could overflow, the
/// cotangent comes first.
static void differentiateFunction(Operation *op, Pullback &p) {
  using namespace std::numbers;
  ExprBuilder &b = p.getBuilder();
  Expr x = p.widen(op->getOperand(0));
  Expr y = p.widen(op->getResult(0));
  Expr dy = wideCotangent(op, p);
  auto getOneLessSquare = [&] { return fma(-x, x, 1.0); };
  Expr dx =
      TypeSwitch<Operation *, Expr>(op)
          .Case([&](math::AbsFOp) { return dy * b.make<SignOp>(typeOf(x), x); })
          .Case(
              [&](math::CosOp) { return dy * -b.make<math::SinOp>(Value(x)); })
          .Case([&](math::ErfOp) {
            return fastExp(x * x, -1) * (2 * inv_sqrtpi) * dy;
          })
          .Case([&](math::ErfcOp) {
            return fastExp(x * x, -1) * (-2 * inv_sqrtpi) * dy;
          })
          .Case([&](math::AcosOp) { return -dy * rsqrt(getOneLessSquare()); })
          .Case([&](math::AsinOp) { return dy * rsqrt(getOneLessSquare()); })
          .Case([&](math::AtanOp) { return dy / fma(x, x, 1.0); })
          .Case([&](math::AcoshOp) {
            Expr share = dy * rsqrt(x - 1.0);
            return share * rsqrt(x + 1.0);
          })
          .Case([&](math::AsinhOp) { return dy * rsqrt(fma(x, x, 1.0)); })
          .Case([&](math::AtanhOp) { return dy / getOneLessSquare(); })
          .Case(
              [&](math::CoshOp) { return dy * b.make<math::SinhOp>(Value(x)); })
          .Case(
              [&](math::SinhOp) { return dy * b.make<math::CoshOp>(Value(x)); })
          .Case([&](math::TanOp) { return dy * fma(y, y, 1.0); })
          .Case([&](math::Exp2Op) { return dy * y * ln2; })
          .Case([&](math::Log2Op) { return dy * log2e / x; })
          .Case([&](math::Log10Op) { return dy * log10e / x; })
          .Case([&](math::ExpOp) { return dy * y; })
          // y + 1 would cancel for a negative x.
          .Case(
              [&](math::ExpM1Op) { return dy * b.make<math::ExpOp>(Value(x)); })
          .Case([&](math::LogOp) { return dy / x; })
          .Case([&](math::Log1pOp) { return dy / (1.0 + x); })
          .Case([&](math::RsqrtOp) { return -0.5 * dy * y * y * y; })
          .Case([&](math::SinOp) { return dy * b.make<math::CosOp>(Value(x)); })
          .Case([&](math::SqrtOp) { return 0.5 * dy / y; })
          .Case([&](ApproxOp approx) {
            return approx.getKind() == ApproxKind::Exp2 ? dy * y * ln2
                                                        : -dy * y * y;
          })
          .DefaultUnreachable("the op has another rule");
  p.accumulate(op->getOperand(0), dx);
}

void fusion::attachElementwiseRules(MLIRContext &context) {
  using namespace arith;
  using namespace math;
  attachRule<[](auto op, Pullback &p) { ::differentiate(op, p); }, AddFOp,
             Atan2Op, CopySignOp, DivFOp, FmaOp, MulFOp, NegFOp, PowFOp, RemFOp,
             SelectOp, SubFOp, TanhOp>(context);
  attachRule<differentiateFunction, AbsFOp, AcosOp, AcoshOp, ApproxOp, AsinOp,
             AsinhOp, AtanOp, AtanhOp, CosOp, CoshOp, ErfOp, ErfcOp, ExpOp,
             Exp2Op, ExpM1Op, LogOp, Log1pOp, Log2Op, Log10Op, RsqrtOp, SinOp,
             SinhOp, SqrtOp, TanOp>(context);
  attachRule<differentiateExtremum, MaximumFOp, MaxNumFOp, MinimumFOp,
             MinNumFOp>(context);
  attachRule<differentiateCast, ExtFOp, TruncFOp>(context);
  attachRule<blockGradient, CeilOp, FloorOp, RoundEvenOp, SIToFPOp,
             math::TruncOp, UIToFPOp>(context);
}
