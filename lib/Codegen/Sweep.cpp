#include "Sweep.h"

using namespace mlir;
using namespace fusion;

static Value convert(Emitter &e, Value value, Type element) {
  Type current = elementTypeOf(value), type = withLanesOf(value, element);
  if (current == element)
    return value;
  if (current.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return e.make<arith::ExtFOp>(type, value);
  return e.make<arith::TruncFOp>(type, value);
}

namespace {
class SweepBuilder {
public:
  SweepBuilder(Emitter &e, const SweepSchedule &s, SweepPosition at)
      : e(e), s(s), at(at) {
    outer = e.named("outer", e.divide(at.slot, s.getInnerSlots()));
    inner = e.named(
        "inner", e.multiply(e.remainder(at.slot, s.getInnerSlots()), s.lanes));
  }

  void buildScan(Value x, Value y);
  void buildPut(PutOp op, Value indices, Value updates, Value y);

private:
  /// The offset of `position` on this line, in a tensor where it has `length`.
  Value locate(Value position, const Size &length) {
    return e.multiplyAdd(e.multiplyAdd(outer, length, position), s.inner,
                         inner);
  }
  Value load(Value buffer, Value offset) {
    return e.load(buffer, offset, s.lanes, at.laneMask);
  }

  Emitter &e;
  const SweepSchedule &s;
  SweepPosition at;
  Value outer, inner;
};
} // namespace

void SweepBuilder::buildScan(Value x, Value y) {
  Type element = elementTypeOf(x);
  Type wide = element.isInteger() ? element : getComputeType(element);
  Registers sum(e, "sum", /*shape=*/{});
  // Adding to -0 changes no float.
  TypedAttr zero =
      element.isInteger() ? e.getZeroAttr(wide) : e.getFloatAttr(wide, -0.0);
  sum.set({}, e.splat(e.constant(zero), s.lanes));
  e.repeat("turn", s.turns, [&](Value turn) {
    Value offset = locate(turn, s.length);
    Value term = convert(e, load(x, offset), wide);
    Value total = e.combine(ReduceKind::Sum, sum.get({}), term);
    sum.set({}, total);
    e.store(convert(e, total, element), y, offset, at.laneMask);
  });
}

void SweepBuilder::buildPut(PutOp op, Value indices, Value updates, Value y) {
  e.repeat("turn", s.turns, [&](Value turn) {
    Value source = locate(turn, s.turns);
    Value index = e.named(
        "index", e.toI64(e.load(indices, op.getAlong() ? source : turn, 1)));
    Value isMine = e.isBelow(index, e.toI64(s.length));
    Value position = e.toIndex(index);
    if (s.owners > 1)
      isMine =
          e.both(isMine, e.compare(arith::CmpIPredicate::eq,
                                   e.remainder(position, s.owners), at.owner));
    e.when(isMine, [&] {
      Value target = e.named("target", locate(position, s.length));
      Value update = load(updates, source);
      if (op.getKind() == ScatterKind::Add)
        update = e.combine(ReduceKind::Sum, load(y, target), update);
      e.store(update, y, target, at.laneMask);
    });
  });
}

void fusion::buildSweep(Emitter &e, SweepOpInterface op,
                        const SweepSchedule &schedule, ValueRange buffers,
                        SweepPosition at) {
  SweepBuilder builder(e, schedule, at);
  if (auto put = dyn_cast<PutOp>(*op))
    builder.buildPut(put, buffers[1], buffers[2], buffers[3]);
  else
    builder.buildScan(buffers[0], buffers[1]);
}
