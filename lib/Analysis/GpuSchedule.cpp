#include "fusion/Analysis/GpuSchedule.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace fusion;

static constexpr int64_t usualThreads = 256;
static constexpr int64_t maxThreadsPerRow = 512;
static constexpr int64_t registerBytes = 4;
/// What a thread should have in flight to keep memory busy.
static constexpr int64_t wantedLoadBytes = 64;
/// The same for a multiprocessor.
static constexpr int64_t wantedBytesInFlight = 32 * 1024;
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

bool GpuSchedule::stages(StagedAccess::Kind kind) const {
  return llvm::is_contained(
      llvm::map_range(staged, std::mem_fn(&StagedAccess::kind)), kind);
}

namespace {
/// A streamed load, or a store of each element.
struct Access {
  bool isStore;
  uint32_t id;
  IndexExpr offset;
  Type element;
  int64_t size;
  /// The passes that it takes part in.
  PassMask passes;
  bool isGuarded;
  std::optional<StagedAccess::Kind> staging;
};

/// The kinds of tile that a schedule may use.
struct Staging {
  bool transposes, runs;
};

class Scheduler {
public:
  Scheduler(const KernelForm &form, GpuTarget target, Staging allowed);
  Result<GpuSchedule> run();

private:
  void chooseLanes();
  void coverReducedRows();
  void chooseResidence();
  void coverIndependentColumns();
  void chooseRuns();
  void chooseUnrolling();
  void chooseTile(int64_t runBytes);
  StagedAccess stageTransposed(const Access &access) const;
  StagedAccess stageRun(const Access &access) const;
  void chooseGrid();
  void choosePrefetch();
  void chooseOccupancy();
  bool isRun(const Access &access) const;
  bool wastesSectors(const Access &access) const;
  int64_t getLiveBytes() const;
  int64_t getLoadedBytes() const;
  int64_t getRegisterBytes() const;
  int64_t getSharedBytes() const;
  int64_t getColumnPartialBytes() const;

  const KernelForm &form;
  GpuTarget target;
  Staging allowed;
  int64_t smCount;
  bool reducesRows;
  SmallVector<Access> accesses;
  GpuSchedule s;
};
} // namespace

Scheduler::Scheduler(const KernelForm &form, GpuTarget target, Staging allowed)
    : form(form), target(target), allowed(allowed),
      smCount(target.getSmCount()), reducesRows(form.hasRowReductions()),
      s{form.laneAxis} {
  auto add = [&](bool isStore, size_t id, const IndexExpr &offset, Value tensor,
                 PassMask passes, bool isGuarded) {
    Type element = elementTypeOf(tensor);
    int64_t size = getByteSize(element);
    accesses.push_back(
        {isStore, uint32_t(id), offset, element, size, passes, isGuarded});
    if (allowed.transposes && form.laneAxis == Variable::Column &&
        form.rows >= 16 && !isGuarded && offset.getStride(Variable::Row) == 1 &&
        offset.getStride(Variable::Column) * size >= vectorBytes)
      accesses.back().staging = StagedAccess::Kind::Transposed;
  };
  for (auto [id, node] : llvm::enumerate(form.nodes))
    if (node.isStreamed)
      add(/*isStore=*/false, id, node.index, node.value, node.neededIn,
          !node.guards.empty());
  for (auto [id, store] : llvm::enumerate(form.stores))
    if (store.level == Level::Element)
      add(/*isStore=*/true, id, store.offset, store.result,
          1U << form.nodes[store.node].pass, /*isGuarded=*/false);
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
        (access.staging || reducesRows))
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

/// The bytes of registers that each element of a resident row takes, apart from
/// column sums.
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
  return most;
}

/// What a thread has, if its block is alone on a multiprocessor.
int64_t Scheduler::getRegisterBytes() const {
  return std::min<int64_t>(65536 / s.getThreads(), 256) * registerBytes;
}

/// A block takes whole rows.
void Scheduler::coverReducedRows() {
  int64_t threads = usualThreads;
  if (form.laneAxis == Variable::Column) {
    // With column sums, few threads with many elements each take the fewest
    // instructions, and prefetching makes up for the occupancy.
    int64_t sumBytes = getColumnPartialBytes();
    int64_t liveBytes = getLiveBytes() + sumBytes;
    int64_t elements =
        std::min<int64_t>(powerBelow((sumBytes ? 640 : 384) / liveBytes), 32);
    int64_t chunks = std::max<int64_t>(elements / s.lanes, 1);
    // Even a short row is read in runs that span all banks, or four sectors.
    int64_t size = 1;
    for (const Access &access : accesses)
      size = std::max(size, access.size);
    int64_t fewest =
        std::min(powerAbove(s.columnSlots),
                 std::clamp<int64_t>(128 / (s.lanes * size), 8, warpSize));
    s.columnThreads = std::clamp(powerAbove(ceilDiv(s.columnSlots, chunks)),
                                 fewest, maxThreadsPerRow);
    if (ceilDiv(form.columns, s.columnThreads) * liveBytes > 384)
      threads /= 2;
    threads = std::max(threads, s.columnThreads);
  } else {
    s.columnThreads = std::min<int64_t>(powerAbove(ceilDiv(form.columns, 8)),
                                        form.columns > 4096 ? 64 : 32);
    threads = std::max(threads, 8 * s.columnThreads);
  }
  s.rowThreads = threads / s.columnThreads;
  s.chunks = ceilDiv(s.columnSlots, s.columnThreads);
  chooseResidence();
}

/// What does not fit in registers leaves them: the column sums, then the row.
void Scheduler::chooseResidence() {
  // Half of the registers are left for arithmetic. Sums are only added to, and
  // so need less room around them, unless short vectors take more addresses.
  auto fits = [&](int64_t bytes, int64_t eighths) {
    return s.chunks <= 32 &&
           s.chunks * s.lanes * bytes <= getRegisterBytes() * eighths / 8;
  };
  int64_t liveBytes = getLiveBytes(), sumBytes = getColumnPartialBytes();
  if (sumBytes > 0 && fits(liveBytes + sumBytes, s.lanes >= 4 ? 5 : 4))
    return;
  s.keepsSumsInShared = sumBytes > 0;
  if (fits(liveBytes, s.keepsSumsInShared ? 3 : 4))
    return;
  int64_t slots = s.chunks;
  s.chunks = 1;
  s.chunks = std::min<int64_t>(
      powerBelow(wantedLoadBytes / std::max<int64_t>(getLoadedBytes(), 1)), 8);
  s.spans = ceilDiv(slots, s.chunks);
  if (!s.isResident())
    s.runningSum = RunningSum::find(form);
}

/// With no row to reduce, blocks divide the columns too.
void Scheduler::coverIndependentColumns() {
  if (form.laneAxis == Variable::Column)
    s.columnThreads = std::min<int64_t>(
        powerAbove(s.columnSlots), std::clamp<int64_t>(128 / s.lanes, 8, 32));
  s.rowThreads = usualThreads / s.columnThreads;
  s.columnBlocks = ceilDiv(s.columnSlots, s.columnThreads);
}

bool Scheduler::isRun(const Access &access) const {
  IndexExpr dense = IndexExpr::get(Variable::Row, form.rows) * form.columns +
                    IndexExpr::get(Variable::Column, form.columns);
  return !access.isGuarded && !access.staging &&
         access.offset == dense + access.offset.getConstant();
}

/// Whether a tenth of a run's sectors would be those that two of a warp's
/// accesses share, because rows start within one.
bool Scheduler::wastesSectors(const Access &access) const {
  int64_t rowBytes = form.columns * access.size;
  int64_t alignment = std::gcd(std::gcd(rowBytes, sectorBytes),
                               access.offset.getConstant() * access.size);
  int64_t threads = std::min(s.columnThreads, warpSize);
  int64_t pieces = ceilDiv(s.columnSlots, threads);
  int64_t pieceBytes =
      pieces > 1 ? rowBytes / pieces : rowBytes * (warpSize / threads);
  return rowBytes >= sectorBytes && 10 * (sectorBytes - alignment) > pieceBytes;
}

/// Shared memory aligns misaligned rows, and holds long ones between passes.
void Scheduler::chooseRuns() {
  if (!allowed.runs || !reducesRows || form.laneAxis != Variable::Column)
    return;
  auto isReadAgain = [&](const Access &access) {
    return !s.isResident() && std::popcount(access.passes) > 1;
  };
  if (!s.isResident() && (llvm::none_of(accesses, isReadAgain) ||
                          llvm::any_of(accesses, [&](const Access &access) {
                            return isReadAgain(access) && !isRun(access);
                          })))
    return;
  for (Access &access : accesses)
    if (isRun(access) && (isReadAgain(access) || wastesSectors(access)))
      access.staging = StagedAccess::Kind::Run;
}

/// The registers that one row's loads take, in each thread.
int64_t Scheduler::getLoadedBytes() const {
  int64_t loaded = 0;
  for (const Access &access : accesses)
    if (!access.isStore && !access.staging)
      loaded += s.chunks * std::max(s.lanes * access.size, registerBytes);
  return loaded;
}

/// Gives a thread several rows where one has too few bytes in flight.
void Scheduler::chooseUnrolling() {
  int64_t elements = s.chunks * s.lanes;
  int64_t loaded = getLoadedBytes();
  s.loadsFirst = loaded <= 96 * registerBytes;

  int64_t instructions = 1;
  for (const Node &node : form.nodes)
    if (node.kind == Node::Kind::Elementwise && node.level == Level::Element)
      instructions += getInstructionCost(node.value.getDefiningOp());
  int64_t wanted =
      std::min({ceilDiv(wantedLoadBytes, std::max<int64_t>(loaded, 1)),
                2048 / (instructions * elements), int64_t(4)});
  s.rowsPerThread = powerBelow(wanted);
  int64_t blocks =
      ceilDiv(s.rowSlots, s.rowThreads * s.rowsPerThread) * s.columnBlocks;
  if (!s.isResident() || blocks < smCount)
    s.rowsPerThread = 1;
}

StagedAccess Scheduler::stageTransposed(const Access &access) const {
  StagedAccess staged{StagedAccess::Kind::Transposed, access.isStore,
                      access.id};
  int64_t &rowLanes = staged.rowLanes = vectorBytes / access.size;
  while (
      rowLanes > 1 &&
      (form.rows % rowLanes != 0 ||
       getLanePattern(access.offset, Variable::Row, form.rows, rowLanes).kind !=
           LanePattern::Kind::Contiguous))
    rowLanes /= 2;
  staged.columnLanes =
      std::clamp<int64_t>(registerBytes / access.size, 1, s.lanes);
  // The groups of rows that a warp reads start evenly over the 32 banks.
  int64_t groups = s.getTileRows() / rowLanes;
  staged.skew =
      std::max(128 / std::min(groups, warpSize) / access.size, s.lanes);
  staged.elements =
      s.getTileRows() * s.getTileColumns() * s.lanes + groups * staged.skew;
  return staged;
}

StagedAccess Scheduler::stageRun(const Access &access) const {
  // The tile starts where the run's first sector does.
  StagedAccess staged{StagedAccess::Kind::Run, access.isStore, access.id,
                      s.getTileRows() * form.columns +
                          sectorBytes / access.size};
  // Each element is read and then written by one thread.
  for (const Access &load : accesses)
    if (access.isStore && !load.isStore && load.staging == access.staging &&
        load.element == access.element && load.offset == access.offset &&
        load.passes < 2 * access.passes &&
        llvm::none_of(
            s.staged,
            [&](const StagedAccess &other) {
              return other.replaces == load.id;
            }))
      staged.replaces = load.id;
  return staged;
}

/// Makes tiles tall enough for transposed runs of `runBytes`, and for each
/// thread to load its share of a run of rows at once.
void Scheduler::chooseTile(int64_t runBytes) {
  int64_t rows = 1, rowBytes = 0;
  for (const Access &access : accesses) {
    if (access.staging == StagedAccess::Kind::Transposed)
      rows = std::max(rows, runBytes / access.size);
    else if (access.staging)
      rowBytes += form.columns * access.size;
  }
  if (rowBytes > 0)
    rows = std::max(rows, powerBelow(s.getThreads() * runBytes / rowBytes));
  s.steps = ceilDiv(rows, s.rowsPerThread * s.rowThreads);

  s.staged.clear();
  for (const Access &access : accesses)
    if (access.staging)
      s.staged.push_back(access.staging == StagedAccess::Kind::Run
                             ? stageRun(access)
                             : stageTransposed(access));
}

void Scheduler::chooseGrid() {
  s.tiles = ceilDiv(s.rowSlots, s.getTileRows());
  int64_t most = std::numeric_limits<int32_t>::max() / 2;
  if (int64_t bytes = getColumnPartialBytes()) {
    // Every block writes a row of sums, so blocks are few where rows are wide.
    int64_t columns = s.getTileColumns() * s.getLanes(Variable::Column);
    most =
        smCount * std::min<int64_t>(powerBelow(65536 / (columns * bytes)), 8);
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

/// Column sums and transposed tiles leave room for too few warps to hide a
/// load.
void Scheduler::choosePrefetch() {
  int64_t sumBytes = getColumnPartialBytes();
  int64_t held = getLiveBytes() + (s.keepsSumsInShared ? 0 : sumBytes);
  int64_t bytes =
      s.chunks * s.lanes * held + s.rowsPerThread * getLoadedBytes();
  s.prefetches = (sumBytes > 0 || s.stages(StagedAccess::Kind::Transposed)) &&
                 s.rowBlocks < s.tiles && s.isResident() && s.loadsFirst &&
                 getLoadedBytes() > 0 && bytes <= getRegisterBytes() * 3 / 4;
}

void Scheduler::chooseOccupancy() {
  int64_t inFlight = s.getThreads() * s.rowsPerThread * getLoadedBytes();
  if (getColumnPartialBytes() > 0 || inFlight == 0)
    s.residentBlocks = 1;
  else
    s.residentBlocks =
        std::min(ceilDiv(wantedBytesInFlight, inFlight), 768 / s.getThreads());
  // While a block reduces a row that it holds, only others can load.
  if (reducesRows && s.isResident() && getColumnPartialBytes() == 0)
    s.residentBlocks = 0;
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
  if (s.keepsSumsInShared)
    total += s.spans * s.chunks * s.getLanes(Variable::Column) *
             s.getThreads() * getColumnPartialBytes();
  for (const StagedAccess &access : s.staged)
    if (!access.replaces)
      add(access.elements,
          elementTypeOf(access.isStore ? form.stores[access.id].result
                                       : form.nodes[access.id].value));
  return total;
}

Result<GpuSchedule> Scheduler::run() {
  chooseLanes();
  if (reducesRows)
    coverReducedRows();
  else
    coverIndependentColumns();
  if (s.columnBlocks > std::numeric_limits<int32_t>::max() / 2)
    return Error{"it would need more blocks than a grid has"};
  chooseRuns();
  chooseUnrolling();

  for (int64_t runBytes = 4 * sectorBytes; runBytes >= sectorBytes;
       runBytes /= 2) {
    chooseTile(runBytes);
    s.sharedBytes = getSharedBytes();
    // A transposed tile that leaves room for one block is worse than a second
    // kernel.
    if (s.stages(StagedAccess::Kind::Transposed)
            ? s.sharedBytes <= maxSharedBytes && s.isResident()
            : s.sharedBytes <= target.getSharedBytes()) {
      chooseGrid();
      choosePrefetch();
      chooseOccupancy();
      return s;
    }
  }
  return Error{
      s.keepsSumsInShared
          ? "its column sums would not fit in registers or in shared memory"
          : "it would need more shared memory than a block has"};
}

Result<GpuSchedule> GpuSchedule::choose(const KernelForm &form,
                                        GpuTarget target) {
  for (Staging allowed : {Staging{true, true}, {true, false}, {false, true}})
    if (Result<GpuSchedule> schedule = Scheduler(form, target, allowed).run())
      return schedule;
  return Scheduler(form, target, {false, false}).run();
}
