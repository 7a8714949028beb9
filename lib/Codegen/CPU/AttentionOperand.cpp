#include "AttentionOperand.h"
#include "Expansions.h"
#include "Packing.h"
#include "Tile.h"

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

void cpu::forEachChunk(Emitter &e, int64_t depth, int64_t lanes, int64_t most,
                       function_ref<void(ArrayRef<Cursor>)> body) {
  auto enter = [&](Value chunk, int64_t elements) {
    SmallVector<Cursor> columns;
    for (int64_t slot = 0; slot * lanes < elements; ++slot)
      columns.push_back({e.multiplyAdd(chunk, most, e.index(slot))});
    if (elements % lanes != 0)
      columns.back().laneMask = createMask(e, e.index(elements % lanes), lanes);
    body(columns);
  };
  int64_t width = most * lanes;
  if (depth >= width)
    e.repeat("chunk", depth / width, [&](Value chunk) { enter(chunk, width); });
  if (depth % width != 0)
    enter(e.index(depth / width), depth % width);
}

StackLines::StackLines(Emitter &e, const CpuAttentionTiling &tiling,
                       int64_t lines, int64_t depth)
    : e(e), pitch(tiling.getPitch(depth)),
      memory(allocateLines(e, lines * pitch, tiling.attention.getSumType())) {}

Value StackLines::load(Value line, Value place, int64_t lanes) const {
  return e.load(memory, e.multiplyAdd(line, pitch, place), lanes);
}

void StackLines::store(Value value, Value line, Value place) const {
  e.store(value, memory, e.multiplyAdd(line, pitch, place));
}

AttentionOperand::AttentionOperand(Emitter &e, const CpuAttentionTiling &tiling,
                                   const BatchEntry &entry, size_t index)
    : e(e), s(tiling), entry(entry), operand(s.attention.operands[index]) {
  const Attention &a = s.attention;
  bool isSummed = llvm::any_of(a.sums, [&](const Attention::Sum &sum) {
    return sum.kind != AttendKind::LogSum && sum.values == index;
  });
  if (operand.axis == Variable::Row || (isSummed && s.blockRows > s.unitRows))
    packed.emplace(e, s, s.getLines(operand.axis), operand.getDepth());
  if (llvm::is_contained(
          llvm::map_range(a.products, std::mem_fn(&Attention::Product::keys)),
          index))
    panels = allocateLines(
        e, s.blockKeys * llvm::alignTo(operand.getDepth(), s.lanes),
        a.getSumType());
}

SmallVector<Value> AttentionOperand::read(Value line,
                                          ArrayRef<Cursor> columns) const {
  const KernelForm &form = operand.form;
  Evaluator ahead = entry.enter(form, 1);
  constexpr int64_t termsAhead = 2048;
  ahead.row = {e.add(
      line, e.index(std::max(linesAhead, termsAhead / operand.getDepth())))};
  ahead.column = {e.multiply(columns.front().slot, s.lanes)};
  prefetchLoads(e, ahead, form, form.stores, columns.size() * s.lanes,
                Cache::First);

  return llvm::map_to_vector(columns, [&](const Cursor &column) -> Value {
    Evaluator at = entry.enter(form, s.lanes);
    at.needsAlignment = false;
    at.row = {line};
    at.column = column;
    return Lanes(e, at.getLanes(operand.getNode()))
        .convert<arith::ExtFOp>(s.attention.getSumType());
  });
}

void AttentionOperand::packLines(const StackLines &to, Value first,
                                 Interval lines, Value last) const {
  constexpr int64_t vectors = 8;
  e.loop("line", lines.begin, lines.end, e.index(1), [&](Value line) {
    forEachChunk(
        e, operand.getDepth(), s.lanes, vectors, [&](ArrayRef<Cursor> columns) {
          for (auto [column, terms] :
               llvm::zip_equal(columns, read(e.min(line, last), columns)))
            to.store(terms, e.subtract(line, first),
                     e.multiply(column.slot, s.lanes));
        });
  });
}

/// `key` counts from the tile's first.
Value AttentionOperand::locate(Value key, Value term) const {
  int64_t width = s.getPanelKeys();
  int64_t depth = llvm::alignTo(operand.getDepth(), s.lanes);
  return e.multiplyAdd(e.multiplyAdd(e.divide(key, width), depth, term), width,
                       e.remainder(key, width));
}

void AttentionOperand::turnLines(const StackLines &from, Value firstLine,
                                 Value firstKey) const {
  int64_t side =
      TiledAccess::pieceBytes / getByteSize(s.attention.getSumType());
  e.loop("term", e.index(0), e.index(operand.getDepth()), e.index(side),
         [&](Value term) {
           auto vectors = turn(e, s.lanes, side, [&](int64_t i) {
             return from.load(e.add(firstLine, e.index(i)), term, side);
           });
           for (auto [i, vector] : llvm::enumerate(vectors))
             e.store(vector, panels, locate(firstKey, e.add(term, e.index(i))));
         });
}

void AttentionOperand::pack(Value start, Interval lines) {
  origin = start;
  Value last = e.subtract(lines.end, e.index(1));
  if (operand.axis == Variable::Row)
    lines.end =
        e.add(origin, e.roundUp(e.subtract(lines.end, origin), s.unitRows));
  if (!panels) {
    if (packed)
      packLines(*packed, origin, lines, last);
    return;
  }

  StackLines staged =
      packed ? *packed : StackLines(e, s, s.lanes, operand.getDepth());
  int64_t width = s.getPanelKeys();
  e.loop("key", e.roundDown(lines.begin, width), e.roundUp(lines.end, width),
         e.index(s.lanes), [&](Value key) {
           Value first = packed ? origin : key;
           packLines(staged, first, {key, e.add(key, e.index(s.lanes))}, last);
           turnLines(staged, e.subtract(key, first), e.subtract(key, origin));
         });
}

Value AttentionOperand::getTerm(Value row, Value term) const {
  return packed->load(e.subtract(row, origin), term, 1);
}

Value AttentionOperand::getTerms(Value panel, int64_t vector,
                                 Value term) const {
  int64_t depth = llvm::alignTo(operand.getDepth(), s.lanes);
  Value first = e.multiplyAdd(e.subtract(panel, origin), depth,
                              e.index(vector * s.lanes));
  return e.load(panels, e.multiplyAdd(term, s.getPanelKeys(), first), s.lanes);
}

SmallVector<Value>
AttentionOperand::getVectors(Value line, ArrayRef<Cursor> columns) const {
  if (!packed)
    return read(line, columns);
  return llvm::map_to_vector(columns, [&](const Cursor &column) {
    return packed->load(e.subtract(line, origin),
                        e.multiply(column.slot, s.lanes), s.lanes);
  });
}
