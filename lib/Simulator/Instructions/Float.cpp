// Floating-point arithmetic.

#include "Instructions/Approximate.h"
#include "Instructions/Formats.h"
#include "Instructions/Instructions.h"

namespace fusion::sim {
namespace {

constexpr std::string_view floats = "f32 f64 f16 f16x2 bf16 bf16x2";

/// What the instructions share: they work on each element as f32 or f64, and
/// may flush subnormals and clamp the result.
struct Arithmetic {
  Arithmetic(Decoder &d, std::string_view types)
      : d(d), type(d.takeType(types)) {
    flushes = (type.kind == Type::Float && !type.isWide()) && d.take("ftz");
    if (type.kind == Type::BFloat)
      d.requireTarget(80);
  }

  bool isHalf() const { return type.elementBits() == 16; }

  void takeSaturation() {
    saturates = type.kind == Type::Float && !type.isWide() && d.take("sat");
  }

  /// Returns whether there was a rounding modifier. Halves have only `.rn`.
  bool takeRounding() {
    if (isHalf())
      return d.take("rn");
    std::optional<Rounding> mode = d.takeRounding();
    rounding = mode.value_or(Rounding::Nearest);
    return mode.has_value();
  }

  void expectRounding() {
    if (!takeRounding())
      d.fail("expected a rounding modifier");
  }

  void emit(LaneFunction function) {
    Value result = d.getResult(type);
    if (!isHalf() && !flushes && !saturates)
      return emitElement(result, function, 0);
    std::vector<Value> elements;
    for (unsigned i = 0; i < type.bits / type.elementBits(); ++i) {
      Value element = d.createValue(type.isWide() ? 64 : 32);
      emitElement(element, function, i);
      if (flushes)
        element = flushSubnormal(d, element, type);
      elements.push_back(saturates ? clampToUnit(d, element, type) : element);
    }
    if (isHalf())
      narrowInto(d, result, type, elements);
    else
      d.copy(result, elements[0]);
  }

  void emitElement(Value result, LaneFunction function, unsigned element) {
    std::vector<Value> operands;
    for (size_t i = 1; i < function.widths.size(); ++i) {
      Value operand = widenElement(d, d.getSource(i, type), type, element);
      operands.push_back(flushes ? flushSubnormal(d, operand, type) : operand);
    }
    d.emitRounded(rounding, result, function, operands);
  }

  Decoder &d;
  Type type;
  Rounding rounding = Rounding::Nearest;
  bool flushes = false, saturates = false;
};

/// Rounding a sum or product of halves to f32 first does not change it.
template <typename Operator>
void decodeBasic(Decoder &d) {
  Arithmetic op(d, floats);
  op.takeRounding();
  op.takeSaturation();
  if (op.type.kind == Type::BFloat)
    d.requireTarget(90);
  op.emit(forFloat(op.type, []<typename T>(T) {
    return [](T a, T b) { return Operator{}(a, b); };
  }));
}

void decodeFma(Decoder &d) {
  Arithmetic op(d, floats);
  op.expectRounding();
  op.takeSaturation();
  if (op.isHalf())
    return op.emit([](float a, float b, float c) {
      return narrowToOdd(addToOdd(double{a} * b, c));
    });
  op.emit(forFloat(op.type, []<typename T>(T) {
    return [](T a, T b, T c) { return std::fma(a, b, c); };
  }));
}

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <bool IsMax, bool KeepsNaN, typename T>
T pickExtreme(T a, T b) {
  // Equal values differ at most in the sign of a zero, and +0 is the greater.
  auto aBits = std::bit_cast<BitsOf<T>>(a), bBits = std::bit_cast<BitsOf<T>>(b);
  T tie = std::bit_cast<T>(IsMax ? aBits & bBits : aBits | bBits);
  bool picksA = (IsMax ? a > b : a < b) | std::isnan(KeepsNaN ? a : b);
  return a == b ? tie : picksA ? a : b;
}

template <bool IsMax>
void decodeExtreme(Decoder &d) {
  Arithmetic op(d, floats);
  bool keepsNaN = !op.type.isWide() && d.take("NaN");
  if (keepsNaN || op.isHalf())
    d.requireTarget(80);
  if (keepsNaN)
    return op.emit(
        [](float a, float b) { return pickExtreme<IsMax, true>(a, b); });
  op.emit(forFloat(op.type, []<typename T>(T) {
    return [](T a, T b) { return pickExtreme<IsMax, false>(a, b); };
  }));
}

void decodeNeg(Decoder &d) {
  Arithmetic op(d, floats);
  op.emit(
      forFloat(op.type, []<typename T>(T) { return [](T a) { return -a; }; }));
}

void decodeAbs(Decoder &d) {
  Arithmetic op(d, floats);
  op.emit(forFloat(
      op.type, []<typename T>(T) { return [](T a) { return std::abs(a); }; }));
}

void decodeCopysign(Decoder &d) {
  Type type = d.takeType("f32 f64");
  LaneFunction copySign = forBits(type, []<typename T>(T) {
    return [](T sign, T magnitude) {
      constexpr T rest = ~T{0} >> 1;
      return (sign & ~rest) | (magnitude & rest);
    };
  });
  d.emit(d.getResult(type), copySign,
         {d.getSource(1, type), d.getSource(2, type)});
}

void decodeDiv(Decoder &d) {
  Arithmetic op(d, "f32 f64");
  if (op.type == f32 && d.take("full"))
    return op.emit([](float a, float b) { return approximate::divide(a, b); });
  // This form multiplies by a reciprocal, which is zero for the largest
  // divisors.
  if (op.type == f32 && d.take("approx"))
    return op.emit([](float a, float b) {
      return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b)
                                    : approximate::divide(a, b);
    });
  op.expectRounding();
  op.emit(forFloat(
      op.type, []<typename T>(T) { return [](T a, T b) { return a / b; }; }));
}

/// `.approx.ftz.f64` sees only the upper word of its operand and result.
double keepUpperWord(double x) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(x) >> 32 << 32);
}

void decodeRcp(Decoder &d) {
  Arithmetic op(d, "f32 f64");
  if (!d.take("approx")) {
    op.expectRounding();
    return op.emit(forFloat(
        op.type, []<typename T>(T) { return [](T a) { return 1 / a; }; }));
  }
  if (op.type == f32)
    return op.emit([](float a) { return approximate::rcp(a); });
  d.expectOneOf({"ftz"});
  op.flushes = true;
  op.emit([](double a) { return keepUpperWord(1 / keepUpperWord(a)); });
}

void decodeSqrt(Decoder &d) {
  Arithmetic op(d, "f32 f64");
  if (op.type == f32 && d.take("approx"))
    return op.emit([](float a) { return approximate::sqrt(a); });
  op.expectRounding();
  op.emit(forFloat(
      op.type, []<typename T>(T) { return [](T a) { return std::sqrt(a); }; }));
}

void decodeRsqrt(Decoder &d) {
  Arithmetic op(d, "f32 f64");
  d.expectOneOf({"approx"});
  if (op.type == f32)
    return op.emit([](float a) { return approximate::rsqrt(a); });
  op.flushes = d.take("ftz");
  if (op.flushes)
    return op.emit([](double a) {
      return keepUpperWord(1 / std::sqrt(keepUpperWord(a)));
    });
  op.emit([](double a) { return 1 / std::sqrt(a); });
}

template <float (*Approximation)(float)>
void decodeApproximation(Decoder &d) {
  Arithmetic op(d, "f32");
  d.expectOneOf({"approx"});
  if (op.flushes && Approximation == approximate::tanh)
    d.fail("unsupported modifier '.ftz'");
  op.emit([](float a) { return Approximation(a); });
}

} // namespace

InstructionTable getFloatInstructions() {
  return {{"add", decodeBasic<std::plus<>>},
          {"sub", decodeBasic<std::minus<>>},
          {"mul", decodeBasic<std::multiplies<>>},
          {"fma", decodeFma},
          {"mad", decodeFma},
          {"min", decodeExtreme<false>},
          {"max", decodeExtreme<true>},
          {"neg", decodeNeg},
          {"abs", decodeAbs},
          {"copysign", decodeCopysign},
          {"div", decodeDiv},
          {"rcp", decodeRcp},
          {"sqrt", decodeSqrt},
          {"rsqrt", decodeRsqrt},
          {"ex2", decodeApproximation<approximate::ex2>},
          {"lg2", decodeApproximation<approximate::lg2>},
          {"sin", decodeApproximation<approximate::sin>},
          {"cos", decodeApproximation<approximate::cos>},
          {"tanh", decodeApproximation<approximate::tanh>}};
}

} // namespace fusion::sim
