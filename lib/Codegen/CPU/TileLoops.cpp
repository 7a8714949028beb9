#include "TileLoops.h"
#include "Accumulator.h"
#include "Multiplier.h"
#include "Tile.h"

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

namespace {
class TileLoops {
public:
  TileLoops(Emitter &e, const CpuTiling &s, const Buffers &buffers)
      : e(e), s(s), c(s.contraction), buffers(buffers), a(e, s, c.a, buffers),
        b(e, s, c.b, buffers), multiplier(e, s, a, b) {}

  void build(Value firstBlock, Value endBlock);

private:
  void buildSpan(Value firstBlock, Value endBlock);
  void buildStep(Stretch columns, Stretch runs);
  void buildEpilogue(Value columnBlock, Value spanColumn);
  void buildElement(Evaluator &element, Value row, Value column,
                    MutableArrayRef<Accumulator> partials, Value slot);
  void forEachSlot(const Evaluator &outer, Value columnBlock,
                   function_ref<void(Evaluator &, Value)> body);

  Emitter &e;
  const CpuTiling &s;
  const Contraction &c;
  const Buffers &buffers;
  PackedOperand a, b;
  Multiplier multiplier;
  /// The row of blocks whose loops are being built: among all the batch's, and
  /// its matrix and rows.
  Value strip, batch;
  Stretch rows;
};
} // namespace

void TileLoops::buildStep(Stretch columns, Stretch runs) {
  Value wholeRows = e.roundUp(rows.count, s.unitRows);
  multiplier.prefetchFirstUnit(columns.first, runs);
  a.pack({rows.first, wholeRows}, runs);
  Value packed = e.index(s.getPackedColumns());
  e.loop("packed", e.index(0), columns.count, packed, [&](Value place) {
    Value first = e.add(columns.first, place), count = packed;
    if (s.getPackedColumns() > s.unitColumns)
      count = e.min(packed, e.subtract(columns.count, place));
    b.pack({first, count}, runs);

    // After the span's last columns come the next step's first, if any.
    Value hasMore = e.isBelow(e.add(place, packed), columns.count);
    Value later = e.add(runs.first, runs.count);
    Value goesOn =
        e.isBelow(later, e.size(c.getTerms().ceilDiv(s.getRunTerms())));
    Value nextColumn = e.select(hasMore, e.add(first, packed),
                                e.select(goesOn, columns.first, first));
    Value nextRun =
        e.select(hasMore, runs.first, e.select(goesOn, later, runs.first));
    e.loop("column", e.index(0), count, e.index(s.unitColumns),
           [&](Value column) {
             e.loop("row", e.index(0), wholeRows, e.index(s.unitRows),
                    [&](Value row) {
                      multiplier.multiply({row, column, e.add(place, column),
                                           e.add(first, column), runs,
                                           nextColumn, nextRun});
                    });
           });
  });
}

/// Builds `body` for a block's full vectors, and again, masked, for a last one.
void TileLoops::forEachSlot(const Evaluator &outer, Value columnBlock,
                            function_ref<void(Evaluator &, Value)> body) {
  int64_t slots = s.blockColumns / s.lanes;
  Value first = e.multiply(columnBlock, slots);
  Value end = e.add(first, e.index(slots));
  Value whole = e.size(c.getColumns().floorDiv(s.lanes));
  auto enter = [&](Value slot, Value laneMask) {
    Evaluator inner = outer;
    inner.column = {slot, /*inRange=*/{}, laneMask};
    body(inner, e.subtract(slot, first));
  };
  if (c.getColumns().getMax() >= s.lanes)
    e.loop("column", first, e.min(end, whole), e.index(1),
           [&](Value slot) { enter(slot, {}); });
  if (Size rest = c.getColumns().mod(s.lanes); rest != 0)
    e.when(e.isBelow(whole, end),
           [&] { enter(whole, createMask(e, e.size(rest), s.lanes)); });
}

void TileLoops::buildElement(Evaluator &element, Value row, Value column,
                             MutableArrayRef<Accumulator> partials,
                             Value slot) {
  const KernelForm &form = c.epilogue;
  for (auto [product, id] : llvm::enumerate(c.products))
    element.define(id, multiplier.load(product, row, column, s.lanes));
  for (auto [partial, sum] : llvm::zip_equal(form.partials, partials))
    sum.add(element.get(partial.node), element.column.laneMask, slot);
  element.storeAll();
}

void TileLoops::buildEpilogue(Value columnBlock, Value spanColumn) {
  const KernelForm &form = c.epilogue;
  Evaluator outer(e, form, s.lanes, buffers);
  outer.needsAlignment = false;
  for (auto [id, node] : llvm::enumerate(form.nodes))
    if (node.level == Level::Kernel)
      outer.get(id);
  SmallVector<Accumulator, 0> partials;
  for (const Partial &partial : form.partials)
    partials.emplace_back(e, partial.reduction, s.lanes,
                          partial.keepsColumns ? s.blockColumns / s.lanes : 1);

  Value firstRow = e.multiplyAdd(batch, c.getRows(), rows.first);
  e.loop("row", e.index(0), rows.count, e.index(1), [&](Value row) {
    Evaluator line = outer;
    line.row = {e.add(firstRow, row)};
    forEachSlot(line, columnBlock, [&](Evaluator &element, Value slot) {
      buildElement(element, row, e.multiplyAdd(slot, s.lanes, spanColumn),
                   partials, slot);
    });
  });

  for (auto [partial, sum] : llvm::zip_equal(form.partials, partials)) {
    Value result = partial.reduction.getResult();
    if (!partial.keepsColumns) {
      Value block = e.multiplyAdd(strip, s.columnBlocks, columnBlock);
      e.store(sum.getTotal(), buffers.at(result), block);
      continue;
    }
    Value base = e.multiply(strip, c.getColumns());
    forEachSlot(outer, columnBlock, [&](Evaluator &column, Value slot) {
      column.store(sum.get(slot), result, partial.offset, {}, base);
    });
  }
}

void TileLoops::buildSpan(Value firstBlock, Value endBlock) {
  Value first = e.multiply(firstBlock, s.blockColumns);
  Value end =
      e.min(e.multiply(endBlock, s.blockColumns), e.size(c.getColumns()));
  Stretch columns{first, e.subtract(end, first)};
  int64_t stepRuns = s.blockTerms / s.getRunTerms();
  Size allRuns = c.getTerms().ceilDiv(s.getRunTerms());
  e.repeat("step", s.termBlocks, [&](Value step) {
    Stretch runs{e.multiply(step, stepRuns), e.index(stepRuns)};
    if (!allRuns.isMultipleOf(stepRuns))
      runs.count = e.min(runs.count, e.subtract(e.size(allRuns), runs.first));
    buildStep(columns, runs);
  });
  e.loop("block", firstBlock, endBlock, e.index(1), [&](Value block) {
    buildEpilogue(block,
                  e.multiply(e.subtract(block, firstBlock), s.blockColumns));
  });
}

void TileLoops::build(Value firstBlock, Value endBlock) {
  Value width = e.size(s.columnBlocks);
  Value firstStrip = e.divide(firstBlock, s.columnBlocks);
  Value endStrip =
      e.divide(e.add(endBlock, e.size(s.columnBlocks - 1)), s.columnBlocks);
  e.loop("strip", firstStrip, endStrip, e.index(1), [&](Value current) {
    strip = current;
    batch = e.divide(strip, s.rowBlocks);
    a.setBatch(batch);
    b.setBatch(batch);
    rows.first = e.multiply(e.remainder(strip, s.rowBlocks), s.blockRows);
    rows.count = e.min(e.index(s.blockRows),
                       e.subtract(e.size(c.getRows()), rows.first));

    Value start = e.multiply(strip, s.columnBlocks);
    Value first = e.subtract(firstBlock, e.min(start, firstBlock));
    Value end = e.min(e.subtract(endBlock, start), width);
    Value span = e.index(s.span);
    e.loop("span", first, end, span, [&](Value block) {
      buildSpan(block, e.min(e.add(block, span), end));
    });
  });
}

void cpu::buildTileLoops(Emitter &e, const CpuTiling &tiling,
                         const Buffers &buffers, Value firstBlock,
                         Value endBlock) {
  TileLoops(e, tiling, buffers).build(firstBlock, endBlock);
}
