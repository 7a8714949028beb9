// Threads past the edge of the tensor run every loop too, with their accesses
// masked. So all threads reach every shuffle and barrier.

#include "LoopNest.h"
#include "Tile.h"
#include "fusion/Dialect/Provenance.h"

using namespace mlir;
using namespace fusion;

namespace {
/// Values that outlive the loop over chunks that made them.
using Held = llvm::MapVector<NodeId, Registers>;

/// A thread's place in the loops over rows.
struct RowScope {
  Evaluator evaluator;
  /// Which of `rowsPerThread` this is, and the slot within the tile.
  Value unrolledRow, rowInTile;
};

/// A reduction of one row, in progress.
struct Accumulator {
  NodeId id;
  ReduceKind kind;
  Registers sum;
};

class LoopNest {
public:
  LoopNest(Emitter &e, ThreadBlock &block, const GpuKernel &kernel,
           const Buffers &buffers, GridPosition grid);
  void build();

private:
  void buildTile(Value firstRow);
  void buildStep(Value firstRow, Value step);
  void buildRow(RowScope &row, const Held &loaded);
  void buildRowValues(Evaluator &row, int pass);
  void buildPass(RowScope &row, int pass, const Held &loaded, Held &kept);
  void buildSinks(Evaluator &element, int pass, Value rowInTile,
                  Value columnInTile, Value chunk,
                  MutableArrayRef<Accumulator> accumulators);
  void finishPartials();

  RowScope enterRow(Value firstRow, Value step, Value unrolledRow);
  Value getColumnInTile(Value span, Value chunk);
  Evaluator enterColumn(Evaluator outer, Value columnInTile);
  Held holdLoads(PassMask passes, ArrayRef<int64_t> shape);
  void issueLoads(RowScope &row, Value span, Held &loaded);
  Registers makeAccumulator(const Reduction &reduction, int64_t lanes,
                            int64_t count);
  const Tile *findTile(bool isStore, uint32_t id) const;

  Emitter &e;
  ThreadBlock &block;
  const KernelForm &form;
  const GpuSchedule &s;
  GridPosition grid;

  Evaluator kernelScope;
  Value rowThread, columnThread, rowBlock, firstColumn, rowSlots;
  std::vector<Tile> tiles;
  SmallVector<Registers, 0> partialSums;
};
} // namespace

LoopNest::LoopNest(Emitter &e, ThreadBlock &block, const GpuKernel &kernel,
                   const Buffers &buffers, GridPosition grid)
    : e(e), block(block), form(kernel.form), s(kernel.schedule), grid(grid),
      kernelScope(e, form, s.lanes, buffers) {
  rowThread = e.named("row_thread", block.getRank(s.getGroup(Variable::Row)));
  columnThread =
      e.named("column_thread", block.getRank(s.getGroup(Variable::Column)));
  rowBlock = e.divide(grid.block, s.columnBlocks);
  firstColumn = e.named(
      "first_column",
      e.multiply(e.remainder(grid.block, s.columnBlocks), s.getTileColumns()));
  int64_t rowLanes = s.getLanes(Variable::Row);
  rowSlots =
      e.named("row_vectors",
              e.divide(e.add(grid.rows, e.index(rowLanes - 1)), rowLanes));
  for (const StagedAccess &access : s.staged)
    tiles.emplace_back(e, block, kernel, access, buffers);
}

const Tile *LoopNest::findTile(bool isStore, uint32_t id) const {
  const StagedAccess *access = s.findStaged(isStore, id);
  return access ? &tiles[access - s.staged.begin()] : nullptr;
}

static std::string getName(Value tensor, StringRef fallback) {
  StringRef name = getValueName(tensor);
  return (name.empty() ? fallback : name).str();
}

//===----------------------------------------------------------------------===//
// Positions
//===----------------------------------------------------------------------===//

RowScope LoopNest::enterRow(Value firstRow, Value step, Value unrolledRow) {
  Value turn = e.multiplyAdd(step, s.rowsPerThread, unrolledRow);
  RowScope row{kernelScope, unrolledRow,
               e.multiplyAdd(turn, s.rowThreads, rowThread)};
  int64_t lanes = s.getLanes(Variable::Row);
  Cursor &cursor = row.evaluator.row;
  cursor.slot =
      e.named(lanes > 1 ? "vector" : "row", e.add(firstRow, row.rowInTile));
  if (s.rowSlots % s.getTileRows() != 0 || form.rows % lanes != 0)
    cursor.inRange = e.named("row_exists", e.isBelow(cursor.slot, rowSlots));
  if (form.rows % lanes != 0) {
    Value left =
        e.make<arith::SubIOp>(grid.rows, e.multiply(cursor.slot, lanes));
    cursor.laneMask = e.named("lane_exists",
                              e.make<vector::CreateMaskOp>(
                                  VectorType::get(lanes, e.getI1Type()), left));
  }
  return row;
}

Value LoopNest::getColumnInTile(Value span, Value chunk) {
  return e.multiplyAdd(e.multiplyAdd(span, s.chunks, chunk), s.columnThreads,
                       columnThread);
}

Evaluator LoopNest::enterColumn(Evaluator outer, Value columnInTile) {
  Cursor &cursor = outer.column;
  cursor.slot = e.named(s.getLanes(Variable::Column) > 1 ? "vector" : "column",
                        e.add(firstColumn, columnInTile));
  if (s.columnSlots % s.getTileColumns() != 0)
    cursor.inRange = e.named("column_exists",
                             e.isBelow(cursor.slot, e.index(s.columnSlots)));
  return outer;
}

//===----------------------------------------------------------------------===//
// Loads and accumulators
//===----------------------------------------------------------------------===//

/// Registers for the streamed loads that `passes` need.
Held LoopNest::holdLoads(PassMask passes, ArrayRef<int64_t> shape) {
  Held loaded;
  for (auto [id, node] : llvm::enumerate(form.nodes))
    if (s.loadsFirst && node.isStreamed && (node.neededIn & passes) &&
        !findTile(/*isStore=*/false, id))
      loaded.try_emplace(id, e, getName(node.value, "input") + "_held", shape);
  return loaded;
}

void LoopNest::issueLoads(RowScope &row, Value span, Held &loaded) {
  e.unrolled("chunk", s.chunks, [&](Value chunk) {
    Evaluator element =
        enterColumn(row.evaluator, getColumnInTile(span, chunk));
    for (auto &[id, registers] : loaded)
      registers.set({row.unrolledRow, chunk}, element.get(id));
  });
}

Registers LoopNest::makeAccumulator(const Reduction &reduction, int64_t lanes,
                                    int64_t count) {
  SourceScope scope(e, reduction.getResult());
  Registers sum(
      e,
      "thread_" + getName(reduction.getResult(), stringifyEnum(reduction.kind)),
      count);
  TypedAttr identity =
      getReduceIdentity(reduction.kind, elementTypeOf(reduction.getResult()));
  e.unrolled("chunk", count, [&](Value chunk) {
    sum.set(chunk, e.splat(e.constant(identity), lanes));
  });
  return sum;
}

//===----------------------------------------------------------------------===//
// Loops, from the inside out
//===----------------------------------------------------------------------===//

/// Stores and accumulates all that can be computed in `pass`.
void LoopNest::buildSinks(Evaluator &element, int pass, Value rowInTile,
                          Value columnInTile, Value chunk,
                          MutableArrayRef<Accumulator> accumulators) {
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    if (store.level != Level::Element || form.nodes[store.node].pass != pass)
      continue;
    Value value = element.get(store.node);
    SourceScope scope(e, store.result);
    if (const Tile *tile = findTile(/*isStore=*/true, id)) {
      value = e.splat(element.toStorage(value), s.lanes);
      e.store(value, tile->memory, tile->getOffset(rowInTile, columnInTile));
    } else {
      element.store(value, store.result, store.offset);
    }
  }

  auto accumulate = [&](Registers &sum, Value position, Value result,
                        ReduceKind kind, NodeId id, ArrayRef<Variable> axes) {
    SourceScope scope(e, result);
    Value term = element.getContribution(id, kind, axes);
    sum.set(position, e.combine(kind, sum.get(position), term));
  };
  for (Accumulator &accumulator : accumulators) {
    const Node &node = form.nodes[accumulator.id];
    accumulate(accumulator.sum, chunk, node.value, accumulator.kind,
               node.operands[0], Variable::Column);
  }
  static constexpr Variable bothAxes[] = {Variable::Row, Variable::Column};
  for (auto [partial, sum] : llvm::zip_equal(form.partials, partialSums))
    if (form.nodes[partial.node].pass == pass)
      accumulate(sum, chunk, partial.reduction.getResult(),
                 partial.reduction.kind, partial.node,
                 ArrayRef(bothAxes).take_front(partial.keepsColumns ? 1 : 2));
}

void LoopNest::buildPass(RowScope &row, int pass, const Held &loaded,
                         Held &kept) {
  PassMask thisPass = 1U << pass;
  SmallVector<Accumulator, 0> accumulators;
  for (auto [id, node] : llvm::enumerate(form.nodes)) {
    if (node.kind == Node::Kind::RowReduction && node.pass == pass + 1) {
      Reduction reduction = *Reduction::match(node.value.getDefiningOp());
      accumulators.push_back(
          {NodeId(id), reduction.kind,
           makeAccumulator(reduction, s.getLanes(Variable::Row), 1)});
    }
    if (s.isResident() && node.isKept() && (node.computedIn & thisPass) &&
        !loaded.contains(id) && !findTile(/*isStore=*/false, id))
      kept.try_emplace(id, e, getName(node.value, "value") + "_held", s.chunks);
  }

  e.repeat("span", s.spans, [&](Value span) {
    Held reloaded = holdLoads(s.isResident() ? 0 : thisPass, {1, s.chunks});
    if (!reloaded.empty())
      issueLoads(row, span, reloaded);
    e.unrolled("chunk", s.chunks, [&](Value chunk) {
      Value columnInTile = getColumnInTile(span, chunk);
      Evaluator element = enterColumn(row.evaluator, columnInTile);
      for (const auto &[id, registers] : s.isResident() ? loaded : reloaded)
        element.define(id, registers.get({row.unrolledRow, chunk}));
      for (const auto &[id, registers] : kept)
        if (form.nodes[id].computedIn < thisPass)
          element.define(id, registers.get(chunk));
      for (const Tile &tile : tiles) {
        if (tile.access.isStore)
          continue;
        Value offset = tile.getOffset(row.rowInTile, columnInTile);
        Value stored =
            e.load(tile.memory, offset, s.lanes,
                   e.both(element.row.inRange, element.column.inRange));
        element.define(
            tile.access.id,
            element.fromStorage(stored,
                                form.nodes[tile.access.id].getElementType()));
      }

      buildSinks(element, pass, row.rowInTile, columnInTile, chunk,
                 accumulators);
      for (auto &[id, registers] : kept)
        if (form.nodes[id].computedIn == thisPass)
          registers.set(chunk, element.get(id));
    });
  });

  SmallVector<ThreadBlock::Share> shares;
  for (const Accumulator &accumulator : accumulators)
    shares.push_back({accumulator.kind, accumulator.sum.get(e.index(0)),
                      form.nodes[accumulator.id].value});
  for (auto [accumulator, share, total] :
       llvm::zip_equal(accumulators, shares,
                       block.reduce(shares, s.getGroup(Variable::Column))))
    row.evaluator.define(accumulator.id,
                         e.named(getValueName(share.result), total));
}

/// Computes and stores what is the same along a row, once `pass` can.
void LoopNest::buildRowValues(Evaluator &row, int pass) {
  for (auto [id, node] : llvm::enumerate(form.nodes))
    if (node.level == Level::Row && node.pass == pass && node.feedsElements)
      row.get(id);
  auto stores = llvm::filter_to_vector<1>(form.stores, [&](const Store &store) {
    return store.level == Level::Row && form.nodes[store.node].pass == pass;
  });
  if (stores.empty())
    return;
  // One thread reads all, and then writes all, so a result may take the place
  // of an input.
  e.when(e.isZero(e.add(firstColumn, columnThread)), [&] {
    Evaluator first = row;
    for (const Store &store : stores)
      first.get(store.node);
    for (const Store &store : stores) {
      SourceScope scope(e, store.result);
      first.store(first.get(store.node), store.result, store.offset);
    }
  });
}

void LoopNest::buildRow(RowScope &row, const Held &loaded) {
  Held kept;
  for (int pass = 0; pass < form.passes; ++pass) {
    buildRowValues(row.evaluator, pass);
    buildPass(row, pass, loaded, kept);
  }
  buildRowValues(row.evaluator, form.passes);

  // Two reductions in turn protect each other's scratch from the next row.
  llvm::SmallDenseSet<int> barriers;
  for (const Node &node : form.nodes)
    if (node.kind == Node::Kind::RowReduction)
      barriers.insert(node.pass);
  bool hasNextRow = s.rowsPerThread * s.steps > 1 || s.rowBlocks < s.tiles;
  if (barriers.size() == 1 && hasNextRow &&
      s.getGroup(Variable::Column).getWarps() > 1)
    block.synchronize();
}

void LoopNest::buildStep(Value firstRow, Value step) {
  Held loaded =
      holdLoads(s.isResident() ? ~0U : 0, {s.rowsPerThread, s.chunks});
  if (!loaded.empty())
    e.unrolled("i", s.rowsPerThread, [&](Value i) {
      RowScope row = enterRow(firstRow, step, i);
      issueLoads(row, e.index(0), loaded);
    });
  e.unrolled("i", s.rowsPerThread, [&](Value i) {
    RowScope row = enterRow(firstRow, step, i);
    buildRow(row, loaded);
  });
}

void LoopNest::buildTile(Value firstRow) {
  auto transferAll = [&](bool stores) {
    bool any = false;
    for (const Tile &tile : tiles) {
      if (tile.access.isStore != stores)
        continue;
      if (stores && !any)
        block.synchronize();
      tile.transfer(firstRow, firstColumn, grid.rows);
      any = true;
    }
    return any;
  };
  if (transferAll(/*stores=*/false))
    block.synchronize();
  e.repeat("step", s.steps, [&](Value step) { buildStep(firstRow, step); });
  transferAll(/*stores=*/true);
  if (!tiles.empty() && s.rowBlocks < s.tiles)
    block.synchronize();
}

void LoopNest::finishPartials() {
  SmallVector<ThreadBlock::Share> totals;
  for (auto [partial, sum] : llvm::zip_equal(form.partials, partialSums)) {
    ReduceKind kind = partial.reduction.kind;
    Value result = partial.reduction.getResult();
    SourceScope scope(e, result);
    if (!partial.keepsColumns) {
      totals.push_back({kind, sum.get(e.index(0)), result});
      continue;
    }
    ThreadGroup group = s.getGroup(Variable::Row);
    e.unrolled("chunk", s.chunks, [&](Value chunk) {
      Value total = block.reduce({{kind, sum.get(chunk), result}}, group)[0];
      Evaluator column =
          enterColumn(kernelScope, getColumnInTile(e.index(0), chunk));
      Value base = e.multiply(rowBlock, form.columns);
      column.store(total, result, partial.offset, e.isZero(rowThread), base);
      if (s.chunks > 1 && group.getWarps() > 1)
        block.synchronize();
    });
  }
  for (auto [share, total] :
       llvm::zip_equal(totals, block.reduce(totals, {s.getThreads(), 1}))) {
    SourceScope scope(e, share.result);
    kernelScope.store(total, share.result, 0, e.isZero(block.getThread()),
                      grid.block);
  }
}

void LoopNest::build() {
  for (auto [id, node] : llvm::enumerate(form.nodes))
    if (node.level == Level::Kernel && node.feedsElements)
      kernelScope.get(id);
  for (const Partial &partial : form.partials)
    partialSums.push_back(partial.keepsColumns
                              ? makeAccumulator(partial.reduction,
                                                s.getLanes(Variable::Column),
                                                s.chunks)
                              : makeAccumulator(partial.reduction, 1, 1));

  Value firstRow = e.multiply(rowBlock, s.getTileRows());
  if (s.rowBlocks == s.tiles) {
    buildTile(e.named("first_row", firstRow));
  } else {
    Value stride =
        e.multiply(e.divide(grid.blocks, s.columnBlocks), s.getTileRows());
    e.loop("first_row", firstRow, rowSlots, stride,
           [&](Value first) { buildTile(first); });
  }
  finishPartials();
}

void fusion::buildLoopNest(Emitter &e, ThreadBlock &block,
                           const GpuKernel &kernel, const Buffers &buffers,
                           GridPosition grid) {
  LoopNest(e, block, kernel, buffers, grid).build();
}
