// Integer arithmetic.

#include "Instructions/Instructions.h"

namespace fusion::sim {
namespace {

constexpr std::string_view integers = "s16 s32 s64 u16 u32 u64";

Value getExtended(Decoder &d, size_t index, Type type) {
  return d.extend(d.getSource(index, type), type);
}

void emitBinary(Decoder &d, Type type, LaneFunction function) {
  Value a = getExtended(d, 1, type), b = getExtended(d, 2, type);
  d.emit(d.getResult(type), function, {a, b});
}

LaneFunction getAdd(Type type) {
  return forBits(type,
                 []<typename T>(T) { return [](T a, T b) { return a + b; }; });
}

enum class Direction { Add, Subtract };

/// Adds or subtracts, taking the carry flag in if asked and out on `.cc`.
void emitSum(Decoder &d, Type type, Direction direction, Value a, Value b,
             bool carriesIn) {
  bool adds = direction == Direction::Add, carriesOut = d.take("cc");
  Value result = d.getResult(type);
  LaneFunction combine = adds ? getAdd(type) : forBits(type, []<typename T>(T) {
    return [](T a, T b) { return a - b; };
  });
  if (!carriesIn && !carriesOut)
    return d.emit(result, combine, {a, b});
  if (type.bits < 32)
    d.fail("a carry needs 32 or 64 bits");

  Value zero = d.getLiteral(0);
  Value carry = carriesIn ? Value{d.getCarry().low, zero.low, 64} : zero;
  Value partial = d.compute(combine, {a, b});
  Value total = d.compute(combine, {partial, carry});
  LaneFunction wraps = forBits(type, []<typename T>(T) {
    return [](T a, T b, T c) { return uint32_t{a > b || b > c}; };
  });
  // Without a carry, each addition increases the value; a subtraction decreases
  // it.
  if (carriesOut)
    d.emit(d.getCarry(), wraps, {adds ? a : total, partial, adds ? total : a});
  d.copy(result, total);
}

template <Direction Way, bool CarriesIn>
void decodeSum(Decoder &d) {
  Type type = d.takeType(integers);
  Value a = d.getSource(1, type), b = d.getSource(2, type);
  emitSum(d, type, Way, a, b, CarriesIn);
}

template <typename T>
T multiplyHigh(T a, T b) {
  using Double = std::conditional_t<
      sizeof(T) == 8,
      std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
      std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
  return static_cast<T>(Double{a} * b >> 8 * sizeof(T));
}

/// Reads `.lo`, `.hi` or `.wide`, and updates `type` to the product's.
LaneFunction takeProduct(Decoder &d, Type &type) {
  enum { Low, High, Wide };
  size_t part = d.expectOneOf({"lo", "hi", "wide"});
  if (part == High && type.bits == 16)
    return [](uint32_t a, uint32_t b) { return a * b >> 16; };
  if (part == High)
    return forInteger(type, []<typename T>(T) {
      return [](T a, T b) { return multiplyHigh(a, b); };
    });
  if (part == Wide && type.isWide())
    d.fail("a wide product needs 16 or 32 bits");
  else if (part == Wide)
    type.bits *= 2;
  if (part == Wide && type.isWide() && type.isSigned())
    return [](int32_t a, int32_t b) { return int64_t{a} * b; };
  if (part == Wide && type.isWide())
    return [](uint32_t a, uint32_t b) { return uint64_t{a} * b; };
  return forBits(type,
                 []<typename T>(T) { return [](T a, T b) { return a * b; }; });
}

void decodeMul(Decoder &d) {
  Type type = d.takeType(integers);
  Value a = getExtended(d, 1, type), b = getExtended(d, 2, type);
  LaneFunction multiply = takeProduct(d, type);
  d.emit(d.getResult(type), multiply, {a, b});
}

template <bool CarriesIn>
void decodeMad(Decoder &d) {
  Type type = d.takeType(integers);
  Value a = getExtended(d, 1, type), b = getExtended(d, 2, type);
  Value product = d.compute(takeProduct(d, type), {a, b});
  emitSum(d, type, Direction::Add, product, d.getSource(3, type), CarriesIn);
}

template <typename T>
T negate(T a) {
  return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a));
}

/// PTX leaves division by zero unspecified. Here it gives all ones, and the
/// most negative value divided by -1 wraps.
template <typename T>
T divide(T a, T b) {
  if (b == 0)
    return ~T{0};
  return std::is_signed_v<T> && b == ~T{0} ? negate(a) : a / b;
}

template <typename T>
T getRemainder(T a, T b) {
  if (b == 0)
    return ~T{0};
  return std::is_signed_v<T> && b == ~T{0} ? 0 : a % b;
}

template <typename Make>
void decodeBinary(Decoder &d, Make make) {
  Type type = d.takeType(integers);
  emitBinary(d, type, forInteger(type, make));
}

template <typename Make>
void decodeSignedUnary(Decoder &d, Make make) {
  Type type = d.takeType("s16 s32 s64");
  Value a = getExtended(d, 1, type);
  d.emit(d.getResult(type),
         type.isWide() ? LaneFunction(make(int64_t{}))
                       : LaneFunction(make(int32_t{})),
         {a});
}

void decodeDiv(Decoder &d) {
  decodeBinary(
      d, []<typename T>(T) { return [](T a, T b) { return divide(a, b); }; });
}

void decodeRem(Decoder &d) {
  decodeBinary(d, []<typename T>(T) {
    return [](T a, T b) { return getRemainder(a, b); };
  });
}

void decodeMin(Decoder &d) {
  decodeBinary(
      d, []<typename T>(T) { return [](T a, T b) { return a < b ? a : b; }; });
}

void decodeMax(Decoder &d) {
  decodeBinary(
      d, []<typename T>(T) { return [](T a, T b) { return a < b ? b : a; }; });
}

void decodeNeg(Decoder &d) {
  decodeSignedUnary(
      d, []<typename T>(T) { return [](T a) { return negate(a); }; });
}

void decodeAbs(Decoder &d) {
  decodeSignedUnary(d, []<typename T>(T) {
    return [](T a) { return a < 0 ? negate(a) : a; };
  });
}

} // namespace

InstructionTable getIntegerInstructions() {
  return {{"add", decodeSum<Direction::Add, false>},
          {"addc", decodeSum<Direction::Add, true>},
          {"sub", decodeSum<Direction::Subtract, false>},
          {"subc", decodeSum<Direction::Subtract, true>},
          {"mul", decodeMul},
          {"mad", decodeMad<false>},
          {"madc", decodeMad<true>},
          {"div", decodeDiv},
          {"rem", decodeRem},
          {"min", decodeMin},
          {"max", decodeMax},
          {"neg", decodeNeg},
          {"abs", decodeAbs}};
}

} // namespace fusion::sim
