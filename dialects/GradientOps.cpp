// The verifier of `vjp`; shape rules and decompositions of the backward ops.
// The decompositions are differentiated for higher derivatives, so they use
// composites, whose rules are stable, wherever an exponential could overflow.

#include "fusion/Dialect/ExprBuilder.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <numbers>

using namespace mlir;
using namespace fusion;

/// Checks that each of `given`, which errors call `noun`, can be of `needed`.
static LogicalResult verifyTypes(Operation *op, StringRef noun, TypeRange given,
                                 TypeRange needed) {
  if (given.size() != needed.size())
    return op->emitOpError() << "has " << given.size() << " " << noun
                             << "s, but needs " << needed.size();
  for (auto [index, a, b] : llvm::enumerate(given, needed))
    if (getElementTypeOrSelf(a) != getElementTypeOrSelf(b) ||
        failed(verifyCompatibleShape(a, b)))
      return op->emitOpError()
             << noun << " " << index << " is " << a << ", but needs " << b;
  return success();
}

LogicalResult VjpOp::verifyAgainst(FunctionType type) {
  SmallVector<Type> results(type.getResults());
  llvm::SmallDenseSet<int64_t> seen;
  if (failed(verifyTypes(*this, "input", getInputs().getTypes(),
                         type.getInputs())))
    return failure();
  for (int64_t index : getWrt()) {
    if (index < 0 || index >= type.getNumInputs() || !seen.insert(index).second)
      return emitOpError() << "wrt is [" << getWrt() << "], but needs distinct "
                           << "arguments, each below " << type.getNumInputs();
    if (!isDifferentiable(type.getInput(index)))
      return emitOpError()
             << "wrt names argument " << index << ", which is "
             << type.getInput(index)
             << ", but gradients need f64, f32, f16, bf16 or complex";
    results.push_back(type.getInput(index));
  }

  size_t seeded = std::max<size_t>(getCotangents().size(), 1);
  if (seeded > type.getNumResults())
    return emitOpError() << "seeds " << seeded << " results, but "
                         << getCalleeAttr() << " has " << type.getNumResults();
  auto first = dyn_cast<RankedTensorType>(type.getResult(0));
  if (getCotangents().empty() && (!first || first.getRank() != 0 ||
                                  !isa<FloatType>(first.getElementType())))
    return emitOpError() << "has no cotangents, so the first result must be a "
                         << "float scalar, but it is " << type.getResult(0);
  if (failed(verifyTypes(*this, "cotangent", getCotangents().getTypes(),
                         type.getResults().take_front(getCotangents().size()))))
    return failure();
  return verifyTypes(*this, "result", getResultTypes(), results);
}

LogicalResult VjpOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getCalleeAttr());
  auto type =
      callee ? dyn_cast<FunctionType>(callee.getFunctionType()) : nullptr;
  if (!type)
    return emitOpError() << "calls " << getCalleeAttr()
                         << ", which is not a function";
  return verifyAgainst(type);
}

/// Checks that `value`, which the error calls `name`, can have `shape`.
static LogicalResult verifyShape(Operation *op, StringRef name, Value value,
                                 ArrayRef<int64_t> shape) {
  if (mergeShapes(shapeOf(value), shape))
    return success();
  return op->emitOpError() << name << " has shape "
                           << formatShape(shapeOf(value)) << ", but needs "
                           << formatShape(shape);
}

//===----------------------------------------------------------------------===//
// Norms and softmax
//===----------------------------------------------------------------------===//

template <typename OpT>
static FailureOr<Shapes> inferNormBackwardShapes(OpT op, Value mean) {
  Value x = op.getX();
  if (failed(verifyAxis(op, op.getAxis(), x)))
    return failure();
  Shape statistic = dropAxes(x, op.getAxis());
  Shape weight{shapeOf(x)[normalizeAxis(op.getAxis(), x)]};
  if (failed(verifyShape(op, "dy", op.getDy(), shapeOf(x))) ||
      failed(verifyElementType(op, "dy", op.getDy(), elementTypeOf(x))) ||
      failed(verifyElementType(op, "dx", op.getDx(), elementTypeOf(x))) ||
      (mean && failed(verifyShape(op, "mean", mean, statistic))) ||
      failed(verifyShape(op, "rstd", op.getRstd(), statistic)) ||
      (op.getGamma() &&
       failed(verifyShape(op, "gamma", op.getGamma(), weight))))
    return failure();
  Shapes shapes(op->getNumResults(), weight);
  shapes[0] = Shape(shapeOf(x));
  return shapes;
}

/// What rounding took from `mean`, or 0 if it is not the row's mean at all.
static Expr findResidual(Expr mean, Expr centered, int64_t axis) {
  int digits = cast<FloatType>(elementTypeOf(mean)).getFPMantissaWidth();
  Expr offset = centered.mean(axis, /*whole=*/true).named("offset");
  Expr limit = abs(mean) * std::ldexp(8, -digits);
  Expr isRounding = abs(offset) <= limit;
  Expr residual = select(isRounding, offset, 0.0).named("residual");
  // The mean's own gradient is that of the exact mean already.
  return mean.getBuilder().make<StopGradientOp>(typeOf(residual), residual);
}

/// `mean` and `dbeta` are null for an RMS norm.
template <typename OpT>
static SmallVector<Value> decomposeNormBackward(OpT op, ExprBuilder &b,
                                                Value mean, Value dbeta) {
  Expr dy = b.widen(op.getDy());
  Expr x = b.widen(op.getX());
  int64_t axis = normalizeAxis(op.getAxis(), x);
  // Spelled as in the forward, so that a fused pair computes these once.
  if (mean)
    x = (x - b.wrap(mean).roundLike(x).spread(x, axis)).named("centered");
  Expr rstd = b.wrap(op.getRstd()).roundLike(x);
  Expr scale = rstd.spread(x, axis);
  Expr normalized = (x * scale).named("normalized");

  std::optional<Expr> weight;
  if (op.getGamma()) {
    Expr gamma = b.wrap(op.getGamma()).roundLike(x);
    if (op.getZeroCenteredGamma())
      gamma = 1.0 + gamma;
    weight = gamma.broadcast(x, axis);
  }
  Expr scaled = weight ? (dy * *weight).named("scaled_dy") : dy;
  Expr along = unroundedProduct(scaled, normalized)
                   .mean(axis, /*whole=*/true)
                   .named("along");
  if (mean) {
    Expr drift = scaled.mean(axis, /*whole=*/true).named("drift");
    // Narrower data cannot come close enough to its mean to see the rounding.
    bool corrects = elementTypeOf(op.getX()) == elementTypeOf(x) &&
                    sizeOf(x, axis).getMax() > 1;
    if (corrects) {
      Expr shift = findResidual(b.wrap(mean).roundLike(x), x, axis) * rstd;
      along = fma(-shift, drift, along);
      normalized = normalized - shift.spread(x, axis);
    }
    // The drift goes before the scale comes, so that a lone element's cancels
    // exactly. Where dgamma waits for the shift, dy stays in registers, and
    // multiplying again spares as many for the product.
    Expr offset = (-drift).spread(x, axis);
    scaled = corrects && weight ? fma(dy, *weight, offset) : scaled + offset;
  }
  Expr across = fma(normalized, (-along).spread(x, axis), scaled);
  Expr dx = across.named("across") * scale;

  auto others = llvm::to_vector(llvm::seq(rankOf(x)));
  others.erase(others.begin() + axis);
  SmallVector<Value> results{dx.roundLike(op.getDx())};
  Expr dgamma = unroundedProduct(dy, normalized)
                    .reduce(ReduceKind::Sum, others)
                    .named("dgamma");
  results.push_back(dgamma.roundLike(op.getDgamma()));
  if (dbeta)
    results.push_back(
        dy.reduce(ReduceKind::Sum, others).named("dbeta").roundLike(dbeta));
  return results;
}

FailureOr<Shapes> LayerNormBackwardOp::inferResultShapes() {
  return inferNormBackwardShapes(*this, getMean());
}

SmallVector<Value> LayerNormBackwardOp::decompose(ExprBuilder &b) {
  return decomposeNormBackward(*this, b, getMean(), getDbeta());
}

FailureOr<Shapes> RmsNormBackwardOp::inferResultShapes() {
  return inferNormBackwardShapes(*this, /*mean=*/Value());
}

SmallVector<Value> RmsNormBackwardOp::decompose(ExprBuilder &b) {
  return decomposeNormBackward(*this, b, /*mean=*/Value(), /*dbeta=*/Value());
}

static FailureOr<Shapes> inferLikeOperands(Operation *op) {
  FailureOr<Shape> shape = inferCommonShape(op);
  if (failed(shape))
    return failure();
  return Shapes{*shape};
}

FailureOr<Shapes> SoftmaxBackwardOp::inferResultShapes() {
  if (failed(verifyAxis(*this, getAxis(), getY())))
    return failure();
  return inferLikeOperands(*this);
}

SmallVector<Value> SoftmaxBackwardOp::decompose(ExprBuilder &b) {
  Expr dy = b.widen(getDy());
  Expr y = b.widen(getY());
  Expr expected = unroundedProduct(dy, y).reduce(ReduceKind::Sum, getAxis(),
                                                 /*whole=*/true);
  Expr surplus = dy - expected.named("expected").spread(y, getAxis());
  return {(y * surplus).roundLike(getDx())};
}

//===----------------------------------------------------------------------===//
// Activations and dropout
//===----------------------------------------------------------------------===//

FailureOr<Shapes> TanhBackwardOp::inferResultShapes() {
  return inferLikeOperands(*this);
}

SmallVector<Value> TanhBackwardOp::decompose(ExprBuilder &b) {
  Expr y = b.widen(getY());
  Expr slope = fma(-y, y, 1.0);
  return {(b.widen(getDy()) * slope).roundLike(getDx())};
}

namespace {
/// A function's value and slope at one point.
struct Tangent {
  Expr value, slope;
};
} // namespace

/// Works from the tail, where nothing cancels. So the slope is exactly 0 for a
/// large `z`, and stays 0 when it is multiplied by a huge input.
static Tangent getSigmoid(Expr z) {
  Expr isHigh = z >= 0.0;
  Expr negated = -z;
  Expr tail = activate(ActivationKind::Sigmoid, select(isHigh, negated, z));
  Expr head = 1.0 - tail.named("tail");
  Expr value = select(isHigh, head, tail).named("sigmoid");
  return {value, tail * head};
}

/// `x`, which takes no gradient where every gate has long been flat. A higher
/// derivative would there multiply that slope of 0 by a term that overflows.
static Expr freezeTails(Expr x) {
  Expr isFar = abs(x) > 1000.0;
  return select(isFar, x.getBuilder().make<StopGradientOp>(typeOf(x), x), x);
}

/// For the activations of the form `x * gate(x)`, and sigmoid.
static Tangent getSmoothTangent(ActivationKind kind, Expr input) {
  using namespace std::numbers;
  if (kind == ActivationKind::Sigmoid) {
    Expr y = activate(kind, input);
    return {y, y * (1.0 - y)};
  }
  Expr x = freezeTails(input);
  if (kind == ActivationKind::Gelu) {
    Expr cdf = fma(erf(x * (1 / sqrt2)), 0.5, 0.5).named("cdf");
    Expr density = fastExp(x * x, -0.5);
    Expr value = input * cdf;
    return {value, fma(x * density, inv_sqrtpi / sqrt2, cdf)};
  }
  if (kind == ActivationKind::GeluTanh) {
    double linear = 2 * sqrt2 * inv_sqrtpi, cubic = linear * 0.044715;
    auto [gate, slope] = getSigmoid(x * fma(x * x, cubic, linear));
    // The vanishing factor comes first, before a power of x can overflow.
    Expr small = x * slope;
    Expr value = input * gate;
    Expr lower = fma(small, linear, gate);
    return {value, fma(small * x * x, 3 * cubic, lower)};
  }
  double factor = kind == ActivationKind::QuickGelu ? 1.702 : 1;
  auto [gate, slope] = getSigmoid(x * factor);
  Expr value = input * gate;
  return {value, fma(x * slope, factor, gate)};
}

static bool isRectifier(ActivationKind kind) {
  return kind == ActivationKind::Relu || kind == ActivationKind::SquaredRelu;
}

/// `dy` times a rectifier's slope. Selecting keeps an infinite `dy` from
/// meeting a slope of 0.
static Expr pullThroughRectifier(ActivationKind kind, Expr x, Expr dy) {
  Expr open = kind == ActivationKind::Relu ? dy : x * dy * 2.0;
  Expr isClosed = x <= 0.0;
  return select(isClosed, x.constant(0), open);
}

FailureOr<Shapes> ActivationBackwardOp::inferResultShapes() {
  return inferLikeOperands(*this);
}

SmallVector<Value> ActivationBackwardOp::decompose(ExprBuilder &b) {
  Expr dy = b.widen(getDy());
  Expr x = b.widen(getX());
  Expr dx = isRectifier(getKind())
                ? pullThroughRectifier(getKind(), x, dy)
                : dy * getSmoothTangent(getKind(), x).slope.named("slope");
  return {dx.roundLike(getDx())};
}

FailureOr<Shapes> GatedActivationBackwardOp::inferResultShapes() {
  FailureOr<Shape> gated = inferGatedShape(*this, getX());
  if (failed(gated) || failed(verifyShape(*this, "dy", getDy(), *gated)) ||
      failed(verifyElementType(*this, "dy", getDy(), elementTypeOf(getX()))) ||
      failed(verifyElementType(*this, "dx", getDx(), elementTypeOf(getX()))))
    return failure();
  return Shapes{Shape(shapeOf(getX()))};
}

SmallVector<Value> GatedActivationBackwardOp::decompose(ExprBuilder &b) {
  Expr dy = b.widen(getDy());
  Expr x = b.widen(getX());
  Expr gate = x.at(-2, 0);
  Expr linear = x.at(-2, 1);
  SmallVector<Expr, 2> halves;
  if (isRectifier(getKind())) {
    halves.push_back(pullThroughRectifier(getKind(), gate, dy * linear));
    Expr relu = activate(ActivationKind::Relu, gate);
    Expr once = dy * relu;
    halves.push_back(getKind() == ActivationKind::Relu ? once : once * relu);
  } else {
    auto [value, slope] = getSmoothTangent(getKind(), gate);
    // Slopes are below 2, so half of one cannot overflow before it meets a 0.
    halves.push_back(slope.named("slope") * 0.5 * linear * dy * 2.0);
    halves.push_back(dy * value);
  }

  Sizes half = sizesOf(x);
  half[half.size() - 2] = 1;
  SmallVector<Value> parts;
  for (Expr part : halves)
    parts.push_back(part.roundLike(getDx()).reshapeTo(half));
  return {b.make<ConcatOp>(getDx().getType(), parts, rankOf(x) - 2)};
}

FailureOr<Shapes> DropoutBackwardOp::inferResultShapes() {
  if (failed(verifyDropoutArguments(*this, getSeed(), getRuntimeP(), getP())) ||
      failed(verifyElementType(*this, "dx", getDx(), elementTypeOf(getDy()))))
    return failure();
  return Shapes{Shape(shapeOf(getDy()))};
}

SmallVector<Value> DropoutBackwardOp::decompose(ExprBuilder &b) {
  RankedTensorType type = getDx().getType();
  return {b.make<DropoutOp>(type, type.clone(b.getI1Type()), getDy(), getSeed(),
                            getRuntimeP(), getPAttr())};
}
