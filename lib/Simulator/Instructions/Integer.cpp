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

/// Adds or subtracts, taking the carry flag in if asked and out on `.cc`. As in
/// the hardware, `a - b` is `a + ~b + 1`, so the flag is set if nothing is
/// borrowed. The manual says the opposite, which shows only in a mixed chain.
void emitSum(Decoder &d, Type type, Direction direction, Value a, Value b,
             bool carriesIn) {
  bool adds = direction == Direction::Add, carriesOut = d.take("cc");
  Value result = d.getResult(type);
  LaneFunction add = getAdd(type), subtract = forBits(type, []<typename T>(T) {
                                     return [](T a, T b) { return a - b; };
                                   });
  if (!carriesIn && !carriesOut)
    return d.emit(result, adds ? add : subtract, {a, b});
  if (type.bits < 32)
    d.fail("a carry needs 32 or 64 bits");

  if (!adds)
    b = d.compute(subtract, {d.getLiteral(~uint64_t{0}), b});
  Value carry = carriesIn ? Value{d.getCarry().low, d.getLiteral(0).low, 64}
                          : d.getLiteral(!adds);
  Value partial = d.compute(add, {a, b});
  Value total = d.compute(add, {partial, carry});
  // Without a carry, neither addition decreases the value.
  LaneFunction wraps = forBits(type, []<typename T>(T) {
    return [](T a, T b, T c) { return uint32_t{a > b || b > c}; };
  });
  if (carriesOut)
    d.emit(d.getCarry(), wraps, {a, partial, total});
  d.copy(result, total);
}

template <Direction Way, bool CarriesIn>
void decodeSum(Decoder &d) {
  Type type = d.takeType(integers);
  Value a = d.getSource(1, type), b = d.getSource(2, type);
  if (CarriesIn || type.bits != 32 || !type.isSigned() || !d.take("sat"))
    return emitSum(d, type, Way, a, b, CarriesIn);
  auto saturate = [](int32_t a, int32_t b) {
    int64_t exact = Way == Direction::Add ? int64_t{a} + b : int64_t{a} - b;
    return static_cast<int32_t>(
        std::clamp<int64_t>(exact, INT32_MIN, INT32_MAX));
  };
  d.emit(d.getResult(type), saturate, {a, b});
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

/// 32 of the 48 bits in the product of the operands' low 24.
template <bool Adds>
void decodeProduct24(Decoder &d) {
  uint32_t shift = 16 * d.expectOneOf({"lo", "hi"});
  Type type = d.takeType("s32 u32"), field{type.kind, 24};
  auto multiply = [](int32_t a, int32_t b, uint32_t shift, uint32_t c) {
    return static_cast<uint32_t>(int64_t{a} * b >> shift) + c;
  };
  Value a = d.extend(d.getSource(1, type), field);
  Value b = d.extend(d.getSource(2, type), field);
  Value c = Adds ? d.getSource(3, type) : d.getLiteral(0);
  d.emit(d.getResult(type), multiply, {a, b, d.getLiteral(shift), c});
}

void decodeSad(Decoder &d) {
  Type type = d.takeType(integers);
  Value a = getExtended(d, 1, type), b = getExtended(d, 2, type);
  LaneFunction addDistance = forInteger(type, []<typename T>(T) {
    using Bits = std::make_unsigned_t<T>;
    return [](T a, T b, Bits c) {
      return c + static_cast<Bits>(std::max(a, b)) -
             static_cast<Bits>(std::min(a, b));
    };
  });
  d.emit(d.getResult(type), addDistance, {a, b, d.getSource(3, type)});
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
          {"mul24", decodeProduct24<false>},
          {"mad24", decodeProduct24<true>},
          {"sad", decodeSad},
          {"div", decodeDiv},
          {"rem", decodeRem},
          {"min", decodeMin},
          {"max", decodeMax},
          {"neg", decodeNeg},
          {"abs", decodeAbs}};
}

} // namespace fusion::sim
