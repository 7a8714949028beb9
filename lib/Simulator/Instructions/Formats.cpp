#include "Instructions/Formats.h"

#include "Instructions/Instructions.h"

namespace fusion::sim {
namespace {

template <typename Make>
LaneFunction forFormat(Type type, Make make) {
  switch (type.kind) {
  case Type::BFloat:
    return make(BF16Format{});
  case Type::E4M3:
    return make(E4M3Format{});
  case Type::E5M2:
    return make(E5M2Format{});
  default:
    return make(F16Format{});
  }
}

} // namespace

Value widenElement(Decoder &d, Value packed, Type type, unsigned index) {
  if (type.elementBits() >= 32)
    return packed;
  LaneFunction widen = forFormat(type, []<typename F>(F) {
    return
        [](uint32_t bits, uint32_t shift) { return F::widen(bits >> shift); };
  });
  return d.compute(widen, {packed, d.getLiteral(index * type.elementBits())});
}

void narrowInto(Decoder &d, Value result, Type type,
                std::span<const Value> elements, Rounding rounding,
                Overflow overflow) {
  LaneFunction narrow = forFormat(type, []<typename F>(F) {
    return [](uint32_t bits, Rounding rounding, Overflow overflow,
              uint32_t above) {
      return above << (F::signShift + 1) | F::narrow(bits, rounding, overflow);
    };
  });
  Value above = d.getLiteral(0);
  for (size_t i = elements.size(); i-- > 0;) {
    Value packed = i == 0 ? result : d.createValue();
    d.emit(packed, narrow,
           {elements[i], d.getLiteral(static_cast<uint32_t>(rounding)),
            d.getLiteral(static_cast<uint32_t>(overflow)), above});
    above = packed;
  }
}

Value flushSubnormal(Decoder &d, Value value, Type type) {
  LaneFunction flush = forFloat(type, []<typename T>(T) {
    return [](T x, T smallest) {
      return std::abs(x) < smallest ? std::copysign(T{0}, x) : x;
    };
  });
  bool isF16 = type.kind == Type::Float && type.elementBits() == 16;
  return d.compute(
      flush, {value, type.isWide() ? d.getDouble(0x1p-1022)
                                   : d.getFloat(isF16 ? 0x1p-14F : 0x1p-126F)});
}

Value clampToUnit(Decoder &d, Value value, Type type) {
  LaneFunction clamp = forFloat(type, []<typename T>(T) {
    return [](T x) { return x > 1 ? T{1} : x > 0 ? x : T{0}; };
  });
  return d.compute(clamp, {value});
}

} // namespace fusion::sim
