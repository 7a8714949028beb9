// Logic, shifts and bit fields.

#include "Instructions/Instructions.h"

namespace fusion::sim {
namespace {

constexpr std::string_view logical = "pred b16 b32 b64";

template <typename T>
constexpr uint32_t widthOf = 8 * sizeof(T);

/// PTX clamps a shift's amount, where C++ leaves it undefined.
template <typename T>
T shiftLeft(T a, uint32_t amount) {
  return amount < widthOf<T> ? a << amount : 0;
}

template <typename T>
T shiftRight(T a, uint32_t amount) {
  if (std::is_signed_v<T>)
    return a >> std::min(amount, widthOf<T> - 1);
  return amount < widthOf<T> ? a >> amount : 0;
}

/// Logic treats each word by itself.
void emitLogic(Decoder &d, Type type, LaneFunction function, Value b) {
  Value a = d.getSource(1, type), result = d.getResult(type);
  d.emit(result, function, {a, b});
  if (type.isWide())
    d.emit(result.getHigh(), function, {a.getHigh(), b.getHigh()});
}

template <typename Operator>
void decodeLogic(Decoder &d) {
  Type type = d.takeType(logical);
  emitLogic(
      d, type, [](uint32_t a, uint32_t b) { return Operator{}(a, b); },
      d.getSource(2, type));
}

void decodeNot(Decoder &d) {
  emitLogic(
      d, d.takeType(logical), [](uint32_t a, uint32_t b) { return a ^ b; },
      d.getLiteral(~uint64_t{0}));
}

void emitWithThreeWords(Decoder &d, LaneFunction function, Value extra) {
  d.takeType("b32");
  d.emit(
      d.getResult(b32), function,
      {d.getSource(1, b32), d.getSource(2, b32), d.getSource(3, b32), extra});
}

void decodeLop3(Decoder &d) {
  auto lookUp = [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) &
                (row & 1 ? c : ~c);
    return result;
  };
  emitWithThreeWords(d, lookUp, d.getSource(4, b32));
}

/// `c` plus the dot product of `a`'s `Count` fields with as many bytes of `b`.
template <unsigned Count>
void decodeDotProduct(Decoder &d) {
  unsigned firstByte = Count == 2 ? 2 * d.expectOneOf({"lo", "hi"}) : 0;
  bool aIsSigned = d.takeType("u32 s32").isSigned();
  bool bIsSigned = d.takeType("u32 s32").isSigned();
  auto getField = [&](size_t operand, unsigned index, unsigned bits,
                      bool isSigned) {
    Value word = d.getSource(operand, b32);
    Value top =
        d.compute([](uint32_t a, uint32_t n) { return a << n; },
                  {word, d.getLiteral(uint32_t{32 - (index + 1) * bits})});
    Value back = d.getLiteral(uint32_t{32 - bits});
    if (isSigned)
      return d.compute([](int32_t a, uint32_t n) { return a >> n; },
                       {top, back});
    return d.compute([](uint32_t a, uint32_t n) { return a >> n; },
                     {top, back});
  };
  Value sum = d.getSource(3, b32);
  for (unsigned i = 0; i < Count; ++i)
    sum =
        d.compute([](uint32_t a, uint32_t b, uint32_t c) { return a * b + c; },
                  {getField(1, i, 32 / Count, aIsSigned),
                   getField(2, firstByte + i, 8, bIsSigned), sum});
  d.emit(d.getResult(b32), [](uint32_t a) { return a; }, {sum});
}

void decodePrmt(Decoder &d) {
  auto permute = [](uint32_t a, uint32_t b, uint32_t selectors) {
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; ++i) {
      uint32_t selector = selectors >> 4 * i;
      uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xFF;
      result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
  };
  d.takeType("b32");
  d.emit(d.getResult(b32), permute,
         {d.getSource(1, b32), d.getSource(2, b32), d.getSource(3, b32)});
}

void decodeShf(Decoder &d) {
  auto left = [](uint32_t low, uint32_t high, uint32_t amount, uint32_t mask) {
    amount = std::min(amount & mask, 32U);
    return shiftLeft(high, amount) | shiftRight(low, 32 - amount);
  };
  auto right = [](uint32_t low, uint32_t high, uint32_t amount, uint32_t mask) {
    amount = std::min(amount & mask, 32U);
    return shiftLeft(high, 32 - amount) | shiftRight(low, amount);
  };
  bool isLeft = d.expectOneOf({"l", "r"}) == 0;
  bool wraps = d.expectOneOf({"wrap", "clamp"}) == 0;
  emitWithThreeWords(d, isLeft ? LaneFunction(left) : LaneFunction(right),
                     d.getLiteral(wraps ? 31 : ~0U));
}

void decodeShl(Decoder &d) {
  Type type = d.takeType("b16 b32 b64");
  LaneFunction shift = forBits(type, []<typename T>(T) {
    return [](T a, uint32_t amount) { return shiftLeft(a, amount); };
  });
  d.emit(d.getResult(type), shift, {d.getSource(1, type), d.getSource(2, b32)});
}

void decodeShr(Decoder &d) {
  Type type = d.takeType("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  LaneFunction shift = forInteger(type, []<typename T>(T) {
    return [](T a, uint32_t amount) { return shiftRight(a, amount); };
  });
  d.emit(d.getResult(type), shift,
         {d.extend(d.getSource(1, type), type), d.getSource(2, b32)});
}

template <typename T>
T extractField(T a, uint32_t position, uint32_t length) {
  using Bits = std::make_unsigned_t<T>;
  uint32_t spare = widthOf<T> - std::min(length & 0xFF, widthOf<T>);
  Bits field = shiftLeft<Bits>(shiftRight(a, position & 0xFF), spare);
  return shiftRight(static_cast<T>(field), spare);
}

void decodeBfe(Decoder &d) {
  Type type = d.takeType("u32 u64 s32 s64");
  LaneFunction extract = forInteger(type, []<typename T>(T) {
    return [](T a, uint32_t position, uint32_t length) {
      return extractField(a, position, length);
    };
  });
  d.emit(d.getResult(type), extract,
         {d.getSource(1, type), d.getSource(2, b32), d.getSource(3, b32)});
}

void decodeBfi(Decoder &d) {
  Type type = d.takeType("b32 b64");
  LaneFunction insert = forBits(type, []<typename T>(T) {
    return [](T field, T base, uint32_t position, uint32_t length) {
      T mask = shiftLeft(shiftLeft(T{1}, length & 0xFF) - 1, position & 0xFF);
      return (base & ~mask) | (shiftLeft(field, position & 0xFF) & mask);
    };
  });
  d.emit(d.getResult(type), insert,
         {d.getSource(1, type), d.getSource(2, type), d.getSource(3, b32),
          d.getSource(4, b32)});
}

void decodeBmsk(Decoder &d) {
  auto makeMask = [](uint32_t position, uint32_t length, uint32_t kept) {
    return shiftLeft(shiftLeft(1U, length & kept) - 1, position & kept);
  };
  bool wraps = d.expectOneOf({"wrap", "clamp"}) == 0;
  d.takeType("b32");
  d.emit(d.getResult(b32), makeMask,
         {d.getSource(1, b32), d.getSource(2, b32),
          d.getLiteral(wraps ? 31 : ~0U)});
}

template <typename Make>
void decodeCount(Decoder &d, Make make) {
  Type type = d.takeType("b32 b64");
  d.emit(d.getResult(b32), forBits(type, make), {d.getSource(1, type)});
}

void decodeClz(Decoder &d) {
  decodeCount(
      d, []<typename T>(T) { return [](T a) { return std::countl_zero(a); }; });
}

void decodePopc(Decoder &d) {
  decodeCount(
      d, []<typename T>(T) { return [](T a) { return std::popcount(a); }; });
}

void decodeBfind(Decoder &d) {
  Type type = d.takeType("u32 u64 s32 s64");
  LaneFunction find = forInteger(type, []<typename T>(T) {
    return [](T a, bool givesShift) {
      std::make_unsigned_t<T> bits = std::cmp_less(a, 0) ? ~a : a;
      uint32_t shift = std::countl_zero(bits);
      return bits == 0 ? ~0U : givesShift ? shift : widthOf<T> - 1 - shift;
    };
  });
  d.emit(d.getResult(b32), find,
         {d.getSource(1, type), d.getLiteral(d.take("shiftamt"))});
}

void decodeBrev(Decoder &d) {
  Type type = d.takeType("b32 b64");
  LaneFunction reverse = forBits(type, []<typename T>(T) {
    return [](T a) {
      T result = 0;
      for (unsigned bit = 0; bit < widthOf<T>; ++bit)
        result = result << 1 | (a >> bit & 1);
      return result;
    };
  });
  d.emit(d.getResult(type), reverse, {d.getSource(1, type)});
}

} // namespace

InstructionTable getBitInstructions() {
  return {{"and", decodeLogic<std::bit_and<>>},
          {"or", decodeLogic<std::bit_or<>>},
          {"xor", decodeLogic<std::bit_xor<>>},
          {"not", decodeNot},
          {"lop3", decodeLop3},
          {"prmt", decodePrmt},
          {"dp2a", decodeDotProduct<2>},
          {"dp4a", decodeDotProduct<4>},
          {"shf", decodeShf},
          {"shl", decodeShl},
          {"shr", decodeShr},
          {"bfe", decodeBfe},
          {"bfi", decodeBfi},
          {"bmsk", decodeBmsk},
          {"clz", decodeClz},
          {"popc", decodePopc},
          {"bfind", decodeBfind},
          {"brev", decodeBrev}};
}

} // namespace fusion::sim
