// Comparison and selection.

#include "Instructions/Formats.h"
#include "Instructions/Instructions.h"

namespace fusion::sim {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

uint32_t takeOutcomes(Decoder &d, Type type) {
  if (!type.isInteger())
    return 1 + d.expectOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                              "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (type.kind == Type::Bits)
    return d.expectOneOf({"eq", "ne"}) ? Less | Greater : Equal;
  if (type.kind == Type::Unsigned)
    if (auto index = d.takeOneOf({"lo", "eq", "ls", "hi", "ne", "hs"}))
      return 1 + *index;
  return 1 + d.expectOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
}

void emitComparison(Decoder &d, Value result) {
  Type type =
      d.takeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 bf16 f32 f64");
  if (type.kind == Type::BFloat)
    d.requireTarget(90);
  bool flushes = type.kind == Type::Float && !type.isWide() && d.take("ftz");
  auto getOperand = [&](size_t index) {
    Value value = d.getSource(index, type);
    value =
        type.isInteger() ? d.extend(value, type) : widenElement(d, value, type);
    return flushes ? flushSubnormal(d, value, type) : value;
  };
  auto make = []<typename T>(T) {
    return [](T a, T b, uint32_t outcomes) {
      uint32_t outcome = a < b    ? Less
                         : a > b  ? Greater
                         : a == b ? Equal
                                  : Unordered;
      return (outcome & outcomes) != 0;
    };
  };
  d.emit(result,
         type.isInteger() ? forInteger(type, make) : forFloat(type, make),
         {getOperand(1), getOperand(2), d.getLiteral(takeOutcomes(d, type))});
}

void decodeSetp(Decoder &d) {
  const Operand &results = d.getOperand(0);
  bool isPair = results.kind == Operand::Pair;
  std::optional<size_t> logic = d.takeOneOf({"and", "or", "xor"});
  if (!isPair && !logic)
    return emitComparison(d, d.getResult(pred));

  const LaneFunction combiners[] = {
      [](uint32_t a, uint32_t b) { return a & b; },
      [](uint32_t a, uint32_t b) { return a | b; },
      [](uint32_t a, uint32_t b) { return a ^ b; }};
  Value holds = d.createValue(), other = d.createValue();
  emitComparison(d, holds);
  d.copy(other, logic ? d.getSource(3, pred) : d.getLiteral(~0U));
  LaneFunction combine = combiners[logic.value_or(0)];
  d.emit(d.getResult(isPair ? results.elements[0] : results, pred), combine,
         {holds, other});
  if (isPair)
    d.emit(d.getResult(results.elements[1], pred), combine,
           {d.compute([](uint32_t p) { return ~p; }, {holds}), other});
}

void decodeSelp(Decoder &d) {
  Type type = d.takeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  LaneFunction select = forBits(type, []<typename T>(T) {
    return [](T a, T b, bool condition) { return condition ? a : b; };
  });
  d.emit(d.getResult(type), select,
         {d.getSource(1, type), d.getSource(2, type), d.getSource(3, pred)});
}

void decodeTestp(Decoder &d) {
  enum : uint32_t {
    Zero = 1,
    Subnormal = 2,
    Normal = 4,
    Infinite = 8,
    NaN = 16
  };
  // The manual counts zero as normal.
  constexpr uint32_t accepted[] = {
      Zero | Subnormal | Normal, Infinite, ~NaN, NaN, Zero | Normal, Subnormal};
  size_t test = d.expectOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  Type type = d.takeType("f32 f64");
  LaneFunction classify = forFloat(type, []<typename T>(T) {
    return [](T x, uint32_t classes) {
      uint32_t actual = std::isnan(x)      ? NaN
                        : std::isinf(x)    ? Infinite
                        : std::isnormal(x) ? Normal
                        : x == 0           ? Zero
                                           : Subnormal;
      return (actual & classes) != 0;
    };
  });
  d.emit(d.getResult(pred), classify,
         {d.getSource(1, type), d.getLiteral(accepted[test])});
}

} // namespace

InstructionTable getComparisonInstructions() {
  return {{"setp", decodeSetp}, {"selp", decodeSelp}, {"testp", decodeTestp}};
}

} // namespace fusion::sim
