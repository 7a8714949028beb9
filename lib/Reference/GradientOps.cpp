// The backward composites, each as its formula.

#include "Formulas.h"

#include <numbers>

using namespace mlir;
using namespace fusion;
using namespace fusion::reference;

using Values = std::vector<double>;

static Values readAll(const Evaluation &e, Value operand, double absent = 0,
                      int64_t countIfAbsent = 0) {
  Values values(operand ? getCount(operand) : countIfAbsent, absent);
  auto operands = e.op->getOperands();
  if (operand)
    e.read(llvm::find(operands, operand) - operands.begin(), 0,
           std::span(values));
  return values;
}

namespace {
/// A tensor as lines along one axis.
struct Lines {
  Lines(Value tensor, int64_t signedAxis) {
    int64_t axis = normalizeAxis(signedAxis, tensor);
    length = shapeOf(tensor)[axis];
    inner = llvm::product_of(shapeOf(tensor).drop_front(axis + 1));
    count = llvm::product_of(shapeOf(tensor).take_front(axis)) * inner;
  }
  int64_t at(int64_t line, int64_t i) const {
    return (line / inner * length + i) * inner + line % inner;
  }
  int64_t count, length, inner;
};
} // namespace

template <typename Op>
static void evaluateNormBackward(Op op, Evaluation &e, Value meanOrNull) {
  Lines lines(op.getX(), op.getAxis());
  double offset = op.getZeroCenteredGamma() ? 1 : 0;
  Values dy = readAll(e, op.getDy()), x = readAll(e, op.getX());
  Values mean = readAll(e, meanOrNull, 0, lines.count);
  Values rstd = readAll(e, op.getRstd());
  Values gamma = readAll(e, op.getGamma(), 1 - offset, lines.length);
  // How far rounding may have moved a mean: 4 units in its last place.
  Type data = elementTypeOf(op.getX());
  double rounding = data.isF64() ? 0x1p-50 : data.isF32() ? 0x1p-21 : 0;
  Values dx(x.size()), dgamma(lines.length), dbeta(lines.length);
  for (int64_t line = 0; line < lines.count; ++line) {
    double residual = 0;
    for (int64_t i = 0; i < lines.length; ++i)
      residual += (x[lines.at(line, i)] - mean[line]) / lines.length;
    if (!(std::abs(residual) <= rounding * std::abs(mean[line])))
      residual = 0;
    auto normalized = [&](int64_t i) {
      return (x[lines.at(line, i)] - mean[line] - residual) * rstd[line];
    };
    auto scaled = [&](int64_t i) {
      return dy[lines.at(line, i)] * (gamma[i] + offset);
    };
    double drift = 0, along = 0;
    for (int64_t i = 0; i < lines.length; ++i) {
      drift += meanOrNull ? scaled(i) / lines.length : 0;
      along += scaled(i) * normalized(i) / lines.length;
      dgamma[i] += dy[lines.at(line, i)] * normalized(i);
      dbeta[i] += dy[lines.at(line, i)];
    }
    for (int64_t i = 0; i < lines.length; ++i)
      dx[lines.at(line, i)] = rstd[line] * (scaled(i) * (1 + e.drawError()) -
                                            drift - normalized(i) * along);
  }
  e.write(0, 0, std::span(dx));
  e.write(1, 0, std::span(dgamma));
  if (meanOrNull)
    e.write(2, 0, std::span(dbeta));
}

static void evaluateSoftmaxBackward(SoftmaxBackwardOp op, Evaluation &e) {
  Lines lines(op.getY(), op.getAxis());
  Values dy = readAll(e, op.getDy()), y = readAll(e, op.getY());
  for (int64_t line = 0; line < lines.count; ++line) {
    double expected = 0;
    for (int64_t i = 0; i < lines.length; ++i)
      expected += dy[lines.at(line, i)] * y[lines.at(line, i)];
    for (int64_t i = 0; i < lines.length; ++i)
      y[lines.at(line, i)] *= dy[lines.at(line, i)] - expected;
  }
  e.write(0, 0, std::span(y));
}

static double getSlope(ActivationKind kind, double x) {
  using namespace std::numbers;
  // The slope of x * sigmoid(z), where z has the slope dz.
  auto gated = [&](double z, double dz) {
    // Where this vanishes, dz may have overflowed although x has not.
    double damped = x * sigmoid(z) * sigmoid(-z);
    return sigmoid(z) + (damped == 0 ? 0 : damped * dz);
  };
  switch (kind) {
  case ActivationKind::Gelu:
    return std::erfc(-x / sqrt2) / 2 +
           x * std::exp(-x * x / 2) * inv_sqrtpi / sqrt2;
  case ActivationKind::GeluTanh: {
    double factor = 2 * sqrt2 * inv_sqrtpi;
    return gated(factor * (x + 0.044715 * x * x * x),
                 factor * (1 + 3 * 0.044715 * x * x));
  }
  case ActivationKind::QuickGelu:
    return gated(1.702 * x, 1.702);
  case ActivationKind::Silu:
    return gated(x, 1);
  case ActivationKind::Relu:
    return x <= 0 ? 0 : 1;
  case ActivationKind::SquaredRelu:
    return 2 * maximum(x, 0);
  case ActivationKind::Sigmoid:
    return sigmoid(x) * sigmoid(-x);
  }
  llvm_unreachable("unknown activation");
}

static double pullBack(ActivationKind kind, double dy, double x,
                       const Evaluation &e) {
  bool isRectifier =
      kind == ActivationKind::Relu || kind == ActivationKind::SquaredRelu;
  if (isRectifier)
    return x <= 0 ? 0 : dy * getSlope(kind, x);
  // A slope is a sum of terms near 1, so its error is absolute.
  return dy * (getSlope(kind, x) + e.drawError());
}

static void evaluateGatedBackward(GatedActivationBackwardOp op, Evaluation &e) {
  int64_t length = shapeOf(op.getDy()).back();
  Values dy = readAll(e, op.getDy()), x = readAll(e, op.getX());
  for (int64_t i = 0; i < std::ssize(dy); ++i) {
    double &gate = x[i / length * 2 * length + i % length];
    double &linear = (&gate)[length];
    double activated = activate(op.getKind(), gate, e);
    gate = pullBack(op.getKind(), dy[i] * linear, gate, e);
    linear = dy[i] * activated;
  }
  e.write(0, 0, std::span(x));
}

void reference::defineGradientOps(Definitions &d) {
  d.add<LayerNormBackwardOp>([](LayerNormBackwardOp op, Evaluation &e) {
    evaluateNormBackward(op, e, op.getMean());
  });
  d.add<RmsNormBackwardOp>([](RmsNormBackwardOp op, Evaluation &e) {
    evaluateNormBackward(op, e, Value());
  });
  d.add<SoftmaxBackwardOp>(evaluateSoftmaxBackward);
  d.addElementwise<TanhBackwardOp>(
      [](double dy, double y) { return dy * (1 - y * y); });
  d.add<ActivationBackwardOp>([](ActivationBackwardOp op, Evaluation &e) {
    ActivationKind kind = op.getKind();
    mapElements(e,
                [&](double dy, double x) { return pullBack(kind, dy, x, e); });
  });
  d.add<GatedActivationBackwardOp>(evaluateGatedBackward);
}
