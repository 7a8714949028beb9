// Shape rules and decompositions of the elementwise composites.

#include "fusion/Dialect/ExprBuilder.h"

#include <numbers>

using namespace mlir;
using namespace fusion;

static FailureOr<Shapes> keepShape(Value x) {
  return Shapes{Shape(shapeOf(x))};
}

/// `sigmoid(factor * x)`. Where the exponential overflows, this is 0.
static Expr sigmoid(Expr x, double factor = 1) {
  return fastReciprocal(1.0 + fastExp(x, -factor)).named("sigmoid");
}

static Expr spellOut(ActivationKind kind, Expr x) {
  using namespace std::numbers;
  switch (kind) {
  case ActivationKind::Gelu:
    return x * fma(erf(x * (1 / sqrt2)), 0.5, 0.5).named("cdf");
  case ActivationKind::GeluTanh: {
    // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
    // Scaled by -log2(e), the polynomial is the exponent of 2 as it stands.
    double linear = -log2e * 2 * sqrt2 * inv_sqrtpi;
    Expr exponent = x * fma(x * x, linear * 0.044715, linear);
    return x * sigmoid(exponent, -ln2);
  }
  case ActivationKind::QuickGelu:
    return x * sigmoid(x, 1.702);
  case ActivationKind::Silu:
    return x * sigmoid(x);
  case ActivationKind::Relu:
    return max(x, 0.0);
  case ActivationKind::SquaredRelu: {
    Expr relu = max(x, 0.0).named("relu");
    return relu * relu;
  }
  case ActivationKind::Sigmoid:
    return sigmoid(x);
  }
  llvm_unreachable("unknown activation");
}

FailureOr<Shapes> ActivationOp::inferResultShapes() {
  return keepShape(getX());
}

SmallVector<Value> ActivationOp::decompose(ExprBuilder &b) {
  return {spellOut(getKind(), b.widen(getX())).roundLike(getY())};
}

FailureOr<Shapes> GatedActivationOp::inferResultShapes() {
  FailureOr<Shape> shape = inferGatedShape(*this, getX());
  if (failed(shape) || failed(verifyElementType(*this, "the result", getY(),
                                                elementTypeOf(getX()))))
    return failure();
  return Shapes{*shape};
}

SmallVector<Value> GatedActivationOp::decompose(ExprBuilder &b) {
  Expr x = b.widen(getX());
  Expr gate = x.at(-2, 0);
  Expr linear = x.at(-2, 1);
  if (getKind() != ActivationKind::SquaredRelu)
    return {(spellOut(getKind(), gate) * linear).roundLike(getY())};
  // The square alone may overflow, and infinity times zero would be NaN.
  Expr relu = spellOut(ActivationKind::Relu, gate).named("relu");
  return {(relu * linear * relu).roundLike(getY())};
}

FailureOr<Shapes> LeakyReluOp::inferResultShapes() {
  if (!std::isfinite(getSlope()))
    return emitOpError() << "slope is " << getSlope() << ", but must be finite";
  return keepShape(getX());
}

SmallVector<Value> LeakyReluOp::decompose(ExprBuilder &b) {
  Expr x = b.widen(getX());
  Expr leak = x * getSlope();
  return {select(x >= 0.0, x, leak).roundLike(getY())};
}

FailureOr<Shapes> SoftplusOp::inferResultShapes() {
  if (getBeta() == 0 || !std::isfinite(getBeta()))
    return emitOpError() << "beta is " << getBeta()
                         << ", but must be finite and not 0";
  return keepShape(getX());
}

SmallVector<Value> SoftplusOp::decompose(ExprBuilder &b) {
  Expr x = b.widen(getX());
  Expr scaled = (x * getBeta()).named("scaled");
  // log1p(exp(s)) is max(s, 0) + log1p(exp(-|s|)), which cannot overflow.
  Expr tail = log1p(fastExp(abs(scaled), -1));
  Expr smooth = (max(scaled, 0.0) + tail) * (1 / getBeta());
  return {select(scaled > getThreshold(), x, smooth).roundLike(getY())};
}

FailureOr<Shapes> SignOp::inferResultShapes() { return keepShape(getX()); }

SmallVector<Value> SignOp::decompose(ExprBuilder &b) {
  Expr x = b.wrap(getX());
  Expr isNegative = x < 0.0;
  Expr isPositive = x > 0.0;
  Expr notPositive = select(isNegative, x.constant(-1), 0.0);
  return {select(isPositive, x.constant(1), notPositive)};
}

FailureOr<Shapes> StopGradientOp::inferResultShapes() {
  return keepShape(getX());
}

SmallVector<Value> StopGradientOp::decompose(ExprBuilder &) { return {getX()}; }

FailureOr<Shapes> LstmCellOp::inferResultShapes() {
  Type element = elementTypeOf(getPrevious());
  for (auto [index, operand] : llvm::enumerate(getOperands()))
    if (failed(verifyElementType(*this, "operand " + Twine(index), operand,
                                 element)))
      return failure();
  FailureOr<Shape> shape = inferCommonShape(*this);
  if (failed(shape) ||
      failed(verifyElementType(*this, "cell", getCell(), element)) ||
      failed(verifyElementType(*this, "hidden", getHidden(), element)))
    return failure();
  return Shapes{*shape, *shape};
}

SmallVector<Value> LstmCellOp::decompose(ExprBuilder &b) {
  // The gates stay composites, so that their stable gradient rule applies.
  auto gate = [&](Value x, StringRef name) {
    return activate(ActivationKind::Sigmoid, b.widen(x)).named(name);
  };
  Expr input = gate(getInput(), "input_gate");
  Expr forget = gate(getForget(), "forget_gate");
  Expr output = gate(getOutput(), "output_gate");
  Expr added = input * tanh(b.widen(getCandidate()));
  Expr cell = fma(forget, b.widen(getPrevious()), added).named("cell");
  Expr hidden = output * tanh(cell);
  return {cell.roundLike(getCell()), hidden.roundLike(getHidden())};
}

FailureOr<Shapes> RandomOp::inferResultShapes() {
  if (failed(verifySeed(*this, getSeed())))
    return failure();
  return keepShape(getY());
}

FailureOr<Shapes> DropoutOp::inferResultShapes() {
  if (failed(verifyDropoutArguments(*this, getSeed(), getRuntimeP(), getP())) ||
      failed(verifyElementType(*this, "y", getY(), elementTypeOf(getX()))))
    return failure();
  return Shapes(2, Shape(shapeOf(getX())));
}

SmallVector<Value> DropoutOp::decompose(ExprBuilder &b) {
  constexpr double laneValues = 65536;
  Expr x = b.widen(getX());
  RankedTensorType laneType = typeOf(x).clone(b.getI32Type());
  Expr lane = b.make<RandomOp>(laneType, getSeed()).named("random");
  auto keepFrom = [&](Expr threshold) {
    return b.make<arith::CmpIOp>(arith::CmpIPredicate::sge, lane, threshold)
        .named("keep");
  };

  if (!getRuntimeP()) {
    double p = *getP();
    Expr keep = keepFrom(lane.constant(std::nearbyint(p * laneValues)));
    Expr y =
        p == 1 ? x.constant(0) : x * select(keep, x.constant(1 / (1 - p)), 0.0);
    return {y.roundLike(getY()), keep};
  }

  Expr p = b.wrap(getRuntimeP()).roundLike(x);
  Value rounded = b.make<math::RoundEvenOp>(Value(p * laneValues));
  Expr threshold =
      b.make<arith::FPToSIOp>(typeOf(p).clone(b.getI32Type()), rounded);
  Expr keep = keepFrom(threshold.broadcast(x));
  Expr scaled = x * select(keep, (1.0 / (1.0 - p)).broadcast(x), 0.0);
  Expr dropsAll = (p >= 1.0).broadcast(x);
  return {select(dropsAll, x.constant(0), scaled).roundLike(getY()), keep};
}
