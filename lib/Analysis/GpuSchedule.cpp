#include "fusion/Analysis/GpuSchedule.h"

#include <bit>

using namespace mlir;
using namespace fusion;

static constexpr int64_t vectorBytes = 16;
static constexpr int64_t usualThreads = 256;
static constexpr int64_t maxThreadsPerRow = 512;
static constexpr int64_t registerBytes = 4;
/// What a thread should have in flight to keep memory busy.
static constexpr int64_t wantedLoadBytes = 64;
/// Up to here, one block is as fast as several and a launch to finish them.
static constexpr int64_t singleBlockElements = 32768;

static int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
static int64_t powerAbove(int64_t n) { return std::bit_ceil<uint64_t>(n); }
static int64_t powerBelow(int64_t n) {
  return std::bit_floor<uint64_t>(std::max<int64_t>(n, 1));
}

ThreadGroup GpuSchedule::getGroup(Variable axis) const {
  auto threads = [&](Variable along) {
    return along == Variable::Row ? rowThreads : columnThreads;
  };
  return {threads(axis), axis == laneAxis ? 1 : threads(laneAxis)};
}

const StagedAccess *GpuSchedule::findStaged(bool isStore, uint32_t id) const {
  const StagedAccess *found = llvm::find_if(staged, [&](const auto &access) {
    return access.isStore == isStore && access.id == id;
  });
  return found == staged.end() ? nullptr : found;
}

int64_t GpuSchedule::getTileElements(const StagedAccess &access) const {
  return getTileRows() * getTileColumns() * lanes +
         getTileRows() / access.rowLanes * access.skew;
}

namespace {
/// A streamed load, or a store of each element.
struct Access {
  bool isStore;
  uint32_t id;
  IndexExpr offset;
  int64_t size;
  bool wantsTile;
};

class Scheduler {
public:
  Scheduler(const KernelForm &form, GpuTarget target, bool mayStage);
  Result<GpuSchedule> run();

private:
  void chooseLanes();
  Status coverReducedRows();
  void coverIndependentColumns();
  void chooseUnrolling();
  void chooseTile(int64_t runBytes);
  void chooseGrid();
  int64_t getLiveBytes() const;
  int64_t getSharedBytes() const;
  int64_t getColumnPartialBytes() const;

  const KernelForm &form;
  int64_t smCount;
  bool reducesRows;
  SmallVector<Access> accesses;
  GpuSchedule s;
};
} // namespace

Scheduler::Scheduler(const KernelForm &form, GpuTarget target, bool mayStage)
    : form(form), smCount(target.getSmCount()),
      reducesRows(form.hasRowReductions()), s{form.laneAxis} {
  mayStage &= form.laneAxis == Variable::Column && form.rows >= 16;
  auto add = [&](bool isStore, size_t id, const IndexExpr &offset, Value tensor,
                 bool isGuarded) {
    int64_t size = getByteSize(elementTypeOf(tensor));
    bool wantsTile = mayStage && !isGuarded &&
                     offset.getStride(Variable::Row) == 1 &&
                     offset.getStride(Variable::Column) * size >= vectorBytes;
    accesses.push_back({isStore, uint32_t(id), offset, size, wantsTile});
  };
  for (auto [id, node] : llvm::enumerate(form.nodes))
    if (node.isStreamed)
      add(/*isStore=*/false, id, node.index, node.value, !node.guards.empty());
  for (auto [id, store] : llvm::enumerate(form.stores))
    if (store.level == Level::Element)
      add(/*isStore=*/true, id, store.offset, store.result, false);
}

/// The most lanes with which every access is one aligned vector.
void Scheduler::chooseLanes() {
  bool onlyMoves = llvm::all_of(form.nodes, [](const Node &node) {
    return node.kind == Node::Kind::Load;
  });
  s.lanes = onlyMoves ? vectorBytes : 8;
  for (const Access &access : accesses)
    s.lanes = std::min(s.lanes, vectorBytes / access.size);

  bool alongColumns = form.laneAxis == Variable::Column;
  auto isVector = [&](const Access &access) {
    if (alongColumns && access.offset.getStride(Variable::Row) == 1 &&
        (access.wantsTile || reducesRows))
      return true;
    // Judged by the first row, the choice is the same for any number of rows.
    IndexExpr offset = alongColumns && reducesRows
                           ? access.offset.substitute(Variable::Row, 0)
                           : access.offset;
    return form.getLanePattern(offset, s.lanes).kind !=
           LanePattern::Kind::Scattered;
  };
  // Only the last vector of rows may be partly filled.
  auto fits = [&] {
    return alongColumns ? form.columns % s.lanes == 0 : form.rows >= s.lanes;
  };
  while (s.lanes > 1 && !(fits() && llvm::all_of(accesses, isVector)))
    s.lanes /= 2;
  s.rowSlots = ceilDiv(form.rows, s.getLanes(Variable::Row));
  s.columnSlots = ceilDiv(form.columns, s.getLanes(Variable::Column));
}

int64_t Scheduler::getColumnPartialBytes() const {
  int64_t bytes = 0;
  for (const Partial &partial : form.partials)
    if (partial.keepsColumns)
      bytes += getByteSize(form.nodes[partial.node].getElementType());
  return bytes;
}

/// The bytes of registers that each element of a resident row takes.
int64_t Scheduler::getLiveBytes() const {
  int64_t most = 1;
  for (int pass = 0; pass < form.passes; ++pass) {
    int64_t live = 0;
    for (const Node &node : form.nodes) {
      int64_t size = getByteSize(node.getElementType());
      if (node.usedIn >> pass == 0)
        continue;
      // Once a value has been used, the compiler tends to keep it widened.
      if (node.isKept() && std::countr_zero(node.computedIn) < pass)
        live += std::max(size, registerBytes);
      else if (node.isStreamed)
        live += std::max(size, registerBytes / s.lanes);
    }
    most = std::max(most, live);
  }
  return most + getColumnPartialBytes();
}

/// A block takes whole rows, and keeps them in registers if they fit.
Status Scheduler::coverReducedRows() {
  int64_t liveBytes = getLiveBytes();
  int64_t threads = usualThreads;
  if (form.laneAxis == Variable::Column) {
    int64_t elements = std::min<int64_t>(powerBelow(384 / liveBytes), 32);
    int64_t chunks = std::clamp<int64_t>(elements / s.lanes, 1, 16);
    // Even a short row is read in runs of several sectors.
    int64_t fewest = std::min(powerAbove(s.columnSlots),
                              std::max<int64_t>(8, warpSize / s.lanes));
    s.columnThreads = std::clamp(powerAbove(ceilDiv(s.columnSlots, chunks)),
                                 fewest, maxThreadsPerRow);
    threads = std::max(threads, s.columnThreads);
  } else {
    s.columnThreads = std::min<int64_t>(powerAbove(ceilDiv(form.columns, 8)),
                                        form.columns > 4096 ? 64 : 32);
    threads = std::max(threads, 8 * s.columnThreads);
  }
  s.rowThreads = threads / s.columnThreads;
  s.chunks = ceilDiv(s.columnSlots, s.columnThreads);

  // Of a multiprocessor's 65536 registers, half are left for arithmetic. Sums
  // are only added to, and so need less room around them.
  int64_t eighths = getColumnPartialBytes() > 0 ? 5 : 4;
  int64_t dataRegisters = 65536 / threads * eighths / 8;
  if (s.chunks <= 32 &&
      s.chunks * s.lanes * liveBytes <= dataRegisters * registerBytes)
    return {};
  if (getColumnPartialBytes() > 0)
    return Error{"its rows and their column sums would not fit in registers"};
  int64_t slots = s.chunks;
  s.chunks = std::clamp<int64_t>(powerBelow(128 / (s.lanes * liveBytes)), 1, 8);
  s.spans = ceilDiv(slots, s.chunks);
  return {};
}

/// With no row to reduce, blocks divide the columns too.
void Scheduler::coverIndependentColumns() {
  if (form.laneAxis == Variable::Column)
    s.columnThreads = std::min<int64_t>(
        powerAbove(s.columnSlots), std::clamp<int64_t>(128 / s.lanes, 8, 32));
  s.rowThreads = usualThreads / s.columnThreads;
  s.columnBlocks = ceilDiv(s.columnSlots, s.columnThreads);
}

/// Gives a thread several rows where one has too few bytes in flight.
void Scheduler::chooseUnrolling() {
  int64_t elements = s.chunks * s.lanes;
  int64_t loaded = 0;
  for (const Access &access : accesses)
    if (!access.isStore && !access.wantsTile)
      loaded += s.chunks * std::max(s.lanes * access.size, registerBytes);
  s.loadsFirst = loaded <= 96 * registerBytes;

  int64_t instructions = 1;
  for (const Node &node : form.nodes)
    if (node.kind == Node::Kind::Elementwise && node.level == Level::Element)
      instructions += getInstructionCost(node.value.getDefiningOp());
  int64_t wanted = std::min({wantedLoadBytes / std::max<int64_t>(loaded, 1),
                             1024 / (instructions * elements), int64_t(4)});
  s.rowsPerThread = powerBelow(wanted);
  int64_t blocks =
      ceilDiv(s.rowSlots, s.rowThreads * s.rowsPerThread) * s.columnBlocks;
  if (!s.isResident() || blocks < smCount)
    s.rowsPerThread = 1;
}

/// Makes tiles tall enough for runs of `runBytes` along rows.
void Scheduler::chooseTile(int64_t runBytes) {
  int64_t stepRows = s.rowsPerThread * s.rowThreads;
  s.steps = 1;
  for (const Access &access : accesses)
    if (access.wantsTile)
      s.steps = std::max(s.steps, runBytes / access.size / stepRows);

  s.staged.clear();
  for (const Access &access : accesses) {
    if (!access.wantsTile)
      continue;
    int64_t rowLanes = vectorBytes / access.size;
    while (rowLanes > 1 &&
           (form.rows % rowLanes != 0 ||
            getLanePattern(access.offset, Variable::Row, form.rows, rowLanes)
                    .kind != LanePattern::Kind::Contiguous))
      rowLanes /= 2;
    int64_t columnLanes =
        std::clamp<int64_t>(registerBytes / access.size, 1, s.lanes);
    // The groups of rows that a warp reads start evenly over the 32 banks.
    int64_t groups = std::min(s.getTileRows() / rowLanes, warpSize);
    int64_t skew = std::max(128 / groups / access.size, s.lanes);
    s.staged.push_back(
        {access.isStore, access.id, rowLanes, columnLanes, skew});
  }
}

void Scheduler::chooseGrid() {
  s.tiles = ceilDiv(s.rowSlots, s.getTileRows());
  int64_t most = std::numeric_limits<int32_t>::max() / 2;
  if (int64_t bytes = getColumnPartialBytes()) {
    // Every block writes a row of sums, so blocks are few where rows are wide.
    int64_t columns = s.getTileColumns() * s.getLanes(Variable::Column);
    most = smCount * std::clamp<int64_t>(65536 / (columns * bytes), 1, 4);
    // With 64 rows to a block, those sums are a small share of the traffic.
    most = std::clamp(form.rows / 64 * s.columnBlocks, smCount, most);
  } else if (!form.partials.empty()) {
    most = smCount * 32;
  }
  if (!form.partials.empty() && form.rows * form.columns <= singleBlockElements)
    most = 1;
  int64_t tilesPerBlock =
      ceilDiv(s.tiles, std::max<int64_t>(most / s.columnBlocks, 1));
  s.rowBlocks = ceilDiv(s.tiles, tilesPerBlock);
}

int64_t Scheduler::getSharedBytes() const {
  int64_t total = 0;
  auto add = [&](int64_t elements, Type element) {
    total += llvm::alignTo(elements * getByteSize(element), vectorBytes);
  };
  auto addScratch = [&](ThreadGroup group, int64_t lanes, const Node &node) {
    if (group.getWarps() > 1)
      add(s.getThreads() / group.getCountInWarp() * lanes,
          node.getElementType());
  };
  for (const Node &node : form.nodes)
    if (node.kind == Node::Kind::RowReduction)
      addScratch(s.getGroup(Variable::Column), s.getLanes(Variable::Row), node);
  for (const Partial &partial : form.partials) {
    if (partial.keepsColumns)
      addScratch(s.getGroup(Variable::Row), s.getLanes(Variable::Column),
                 form.nodes[partial.node]);
    else
      addScratch({s.getThreads(), 1}, 1, form.nodes[partial.node]);
  }
  for (const StagedAccess &access : s.staged)
    add(s.getTileElements(access),
        elementTypeOf(access.isStore ? form.stores[access.id].result
                                     : form.nodes[access.id].value));
  return total;
}

Result<GpuSchedule> Scheduler::run() {
  chooseLanes();
  if (reducesRows)
    FUSION_TRY(coverReducedRows());
  else
    coverIndependentColumns();
  if (s.columnBlocks > std::numeric_limits<int32_t>::max() / 2)
    return Error{"it would need more blocks than a grid has"};
  chooseUnrolling();

  for (int64_t runBytes = 4 * sectorBytes; runBytes >= sectorBytes;
       runBytes /= 2) {
    chooseTile(runBytes);
    s.sharedBytes = getSharedBytes();
    if (s.sharedBytes <= maxSharedBytes &&
        (s.staged.empty() || s.isResident())) {
      chooseGrid();
      return s;
    }
  }
  return Error{"it would need more shared memory than a block has"};
}

Result<GpuSchedule> GpuSchedule::choose(const KernelForm &form,
                                        GpuTarget target) {
  Result<GpuSchedule> staged = Scheduler(form, target, /*mayStage=*/true).run();
  return staged ? staged : Scheduler(form, target, /*mayStage=*/false).run();
}
