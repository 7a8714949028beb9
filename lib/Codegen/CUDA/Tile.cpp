#include "Tile.h"
#include "fusion/Dialect/Provenance.h"

using namespace mlir;
using namespace fusion;

Tile::Tile(Emitter &e, ThreadBlock &block, const GpuKernel &kernel,
           const StagedAccess &access, const Buffers &buffers)
    : access(access), e(e), block(block), kernel(kernel) {
  const KernelForm &form = kernel.form;
  global = buffers.at(access.isStore ? form.stores[access.id].result
                                     : form.nodes[access.id].value);
  IndexExpr offset = access.isStore ? form.stores[access.id].offset
                                    : form.nodes[access.id].index;
  globalOffset =
      getLanePattern(offset, Variable::Row, form.rows, access.rowLanes).index;
  memory = block.allocateShared(getValueName(global) + "_tile",
                                kernel.schedule.getTileElements(access),
                                elementTypeOf(global));
}

Value Tile::getOffset(Value row, Value columnSlot) const {
  const GpuSchedule &s = kernel.schedule;
  Value offset = e.multiplyAdd(row, s.getTileColumns(), columnSlot);
  offset = e.multiply(offset, s.lanes);
  return e.multiplyAdd(e.divide(row, access.rowLanes), access.skew, offset);
}

/// Reads `count` vectors of `lanes`, and writes their transpose.
static void transposeBlock(Emitter &e, int64_t count, int64_t lanes, Value from,
                           function_ref<Value(Value)> getSource, Value to,
                           function_ref<Value(Value)> getDestination) {
  Type element = elementTypeOf(from);
  Registers gathered(e, "block", {});
  gathered.set(
      {}, e.constant(e.getZeroAttr(VectorType::get({count, lanes}, element))));
  e.unrolled("k", count, [&](Value k) {
    Value line = e.make<vector::LoadOp>(VectorType::get(lanes, element), from,
                                        getSource(k));
    gathered.set(
        {}, e.make<vector::InsertOp>(line, gathered.get({}), OpFoldResult(k)));
  });
  Value transposed = e.named(
      "transposed",
      e.make<vector::TransposeOp>(gathered.get({}), ArrayRef<int64_t>{1, 0}));
  e.unrolled("k", lanes, [&](Value k) {
    Value line = e.make<vector::ExtractOp>(transposed, OpFoldResult(k));
    e.store(line, to, getDestination(k));
  });
}

void Tile::transfer(Value firstRow, Value firstColumn, Value rows) const {
  const GpuSchedule &s = kernel.schedule;
  int64_t height = access.rowLanes, width = access.columnLanes;
  int64_t pitch = s.getTileColumns() * s.lanes;
  int64_t groups = s.getTileRows() / height;
  int64_t blocks = groups * (pitch / width);

  auto moveBlock = [&](Value round) {
    Value item = e.multiplyAdd(round, s.getThreads(), block.getThread());
    Value group = e.named("group", e.remainder(item, groups));
    Value across = e.multiply(e.divide(item, groups), width);
    Value row = e.named("row_group", e.add(e.divide(firstRow, height), group));
    Value column =
        e.named("column", e.multiplyAdd(firstColumn, s.lanes, across));
    Value exists;
    if (blocks % s.getThreads() != 0)
      exists = e.isBelow(item, e.index(blocks));
    if (kernel.form.rows % s.getTileRows() != 0)
      exists = e.both(exists, e.isBelow(e.multiply(row, height), rows));
    if (kernel.form.columns % pitch != 0)
      exists = e.both(exists, e.isBelow(column, e.index(kernel.form.columns)));

    e.when(exists, [&] {
      Value corner = e.named(
          "corner", e.multiplyAdd(group, height * pitch + access.skew, across));
      auto inTile = [&](Value k) { return e.multiplyAdd(k, pitch, corner); };
      auto inGlobal = [&](Value k) {
        return e.evaluate(globalOffset, row, e.add(column, k), 1);
      };
      if (access.isStore)
        transposeBlock(e, height, width, memory, inTile, global, inGlobal);
      else
        transposeBlock(e, width, height, global, inGlobal, memory, inTile);
    });
  };
  int64_t rounds = llvm::divideCeil(blocks, s.getThreads());
  if (rounds <= 4)
    e.unrolled("round", rounds, moveBlock);
  else
    e.repeat("round", rounds, moveBlock);
}
