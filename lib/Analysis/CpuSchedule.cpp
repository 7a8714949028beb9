#include "fusion/Analysis/CpuSchedule.h"
#include "fusion/Support/Memory.h"

#include <bit>

using namespace mlir;
using namespace fusion;
using llvm::divideCeilSigned;

/// Tiles, kept values and column sums lie on the stack. This much of them stays
/// in a core's own cache.
static constexpr int64_t maxStackBytes = 384 << 10;
/// From here on, a kernel's tensors push each other out of the shared cache.
static constexpr int64_t streamingBytes = 24 << 20;
/// A thread is worth waking for this many bytes, or for as much arithmetic.
static constexpr int64_t bytesPerThread = 96 << 10;
/// A tile moves runs of several lines, which take fewer pages' translations.
static constexpr int64_t runBytes = 4 * cacheLineBytes;
static constexpr int64_t blockElements = 8192;
static constexpr int64_t maxBlocks = 1 << 24;
/// A store and a load cost about as much as this many instructions.
static constexpr int64_t keepingCost = 4;

const TiledAccess *CpuSchedule::findStaged(bool isStore, uint32_t id) const {
  for (const TiledAccess &access : staged)
    if (access.isStore == isStore && access.id == id)
      return &access;
  return nullptr;
}

int64_t CpuSchedule::getTilePitch(const TiledAccess &access) const {
  // With an odd number of lines, a column spreads over all of a cache's sets.
  int64_t lines = divideCeilSigned(blockColumns * lanes * access.elementBytes,
                                   cacheLineBytes);
  return (lines | 1) * cacheLineBytes / access.elementBytes;
}

namespace {
/// A load, or a store of each element.
struct Access {
  bool isStore;
  uint32_t id;
  const IndexExpr &offset;
  int64_t size;
  bool isStageable;
};

class Scheduler {
public:
  Scheduler(const KernelForm &form, const CpuTarget &target);
  Result<CpuSchedule> run();

private:
  void chooseLanes();
  void stage(const Access &access, int64_t maxRows);
  void chooseTiles(int64_t maxRows);
  void chooseKept();
  void chooseBlocks();
  void chooseThreads();
  int64_t getColumnSumBytes() const;
  int64_t getStackBytes() const;
  int64_t getSlots(Variable axis) const {
    return divideCeilSigned(form.getExtent(axis), s.getLanes(axis));
  }

  const KernelForm &form;
  const CpuTarget &target;
  std::vector<Access> accesses;
  /// What each element reads from memory and writes to it.
  int64_t streamedBytes = 0;
  CpuSchedule s;
};
} // namespace

Scheduler::Scheduler(const KernelForm &form, const CpuTarget &target)
    : form(form), target(target), s{form.laneAxis} {
  for (auto [id, node] : llvm::enumerate(form.nodes)) {
    if (node.kind != Node::Kind::Load)
      continue;
    int64_t size = getByteSize(node.getElementType());
    accesses.push_back({/*isStore=*/false, uint32_t(id), node.index, size,
                        node.isStreamed && node.guards.empty()});
    streamedBytes += node.isStreamed ? size : 0;
  }
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    if (store.level != Level::Element)
      continue;
    int64_t size = getByteSize(elementTypeOf(store.result));
    accesses.push_back(
        {/*isStore=*/true, uint32_t(id), store.offset, size, true});
    streamedBytes += size;
  }
}

/// Two registers of the widest type: they hide each other's latency, and narrow
/// to a whole one.
void Scheduler::chooseLanes() {
  int64_t widest = 4;
  // The order of a row's sums must not depend on what else has been fused.
  bool isFixed = form.laneAxis == Variable::Column && form.hasRowReductions();
  for (const Node &node : form.nodes)
    if (!isFixed && node.level != Level::Kernel)
      widest = std::max<int64_t>(widest, getByteSize(node.getElementType()));
  s.lanes =
      std::min<int64_t>(2 * target.vectorBytes / widest,
                        std::bit_ceil<uint64_t>(form.getExtent(form.laneAxis)));
}

void Scheduler::stage(const Access &access, int64_t maxRows) {
  if (!access.isStageable || form.laneAxis != Variable::Column ||
      access.offset.getStride(Variable::Column) <= 1)
    return;
  for (int64_t bytes = cacheLineBytes; bytes >= TiledAccess::pieceBytes;
       bytes /= 2) {
    int64_t rowLanes = bytes / access.size;
    if (rowLanes > std::min(form.rows, maxRows) ||
        getLanePattern(access.offset, Variable::Row, form.rows, rowLanes)
                .ignoringAlignment(rowLanes)
                .kind != LanePattern::Kind::Contiguous)
      continue;
    s.staged.push_back({access.isStore, access.id, access.size, rowLanes});
    int64_t rows = std::min<int64_t>(runBytes / access.size,
                                     std::bit_floor<uint64_t>(form.rows));
    s.tileRows = std::max(s.tileRows, std::min(rows, maxRows));
    return;
  }
}

/// Chooses a block's columns, and tiles of at most `maxRows`.
void Scheduler::chooseTiles(int64_t maxRows) {
  s.staged.clear();
  s.tileRows = 1;
  for (const Access &access : accesses)
    stage(access, maxRows);

  s.blockColumns = getSlots(Variable::Column);
  if (form.hasRowReductions())
    return;
  // Any columns will do, so they are the ones that make the longest runs.
  int64_t tileBytes = 0;
  for (const TiledAccess &access : s.staged)
    tileBytes += s.tileRows * access.elementBytes;
  int64_t columnBytes = std::max<int64_t>(tileBytes + getColumnSumBytes(), 1);
  int64_t columns = std::min<int64_t>(
      std::bit_floor<uint64_t>(maxStackBytes / columnBytes), blockElements);
  int64_t most = form.laneAxis == Variable::Row
                     ? 1
                     : std::max<int64_t>(columns / s.lanes, 1);
  s.blockColumns = std::min(s.blockColumns, most);
}

/// For each column. Where lanes run along rows, each lane has its own sums.
int64_t Scheduler::getColumnSumBytes() const {
  int64_t bytes = 0;
  for (const Partial &partial : form.partials)
    if (partial.keepsColumns)
      bytes += getByteSize(form.nodes[partial.node].getElementType());
  return bytes * s.getLanes(Variable::Row);
}

int64_t Scheduler::getStackBytes() const {
  int64_t bytes =
      s.blockColumns * s.getLanes(Variable::Column) * getColumnSumBytes();
  for (const TiledAccess &access : s.staged)
    bytes += s.tileRows * s.getTilePitch(access) * access.elementBytes;
  for (NodeId id : s.kept)
    bytes +=
        s.blockColumns * s.lanes * getByteSize(form.nodes[id].getElementType());
  return bytes;
}

static int64_t getOwnCost(const Node &node) {
  bool computes =
      node.kind == Node::Kind::Elementwise || node.kind == Node::Kind::Random;
  if (!computes || node.level != Level::Element)
    return 0;
  // Rounding to a narrow float takes integer arithmetic.
  Type element = node.getElementType();
  bool rounds = isa<FloatType>(element) && getByteSize(element) < 4;
  return getInstructionCost(node.value.getDefiningOp()) + (rounds ? 6 : 0);
}

void Scheduler::chooseKept() {
  // What it takes to compute each node from loads and kept values.
  SmallVector<int64_t> costs;
  for (auto [id, node] : llvm::enumerate(form.nodes)) {
    int64_t cost = getOwnCost(node);
    if (node.level == Level::Element)
      for (NodeId operand : node.operands)
        cost = std::min<int64_t>(cost + costs[operand], INT32_MAX);
    if (node.isKept() && cost > keepingCost) {
      s.kept.push_back(id);
      if (getStackBytes() <= maxStackBytes)
        cost = 0;
      else
        s.kept.pop_back();
    }
    costs.push_back(cost);
  }
}

void Scheduler::chooseBlocks() {
  int64_t rowSlots = getSlots(Variable::Row);
  s.columnBlocks = divideCeilSigned(getSlots(Variable::Column), s.blockColumns);
  int64_t rows = divideCeilSigned(blockElements, s.blockColumns * s.lanes);
  // Each block of rows leaves a row of sums, which must be a small share of the
  // traffic.
  if (getColumnSumBytes() > 0)
    rows = std::max(rows, std::clamp<int64_t>(rowSlots / 32, 32, 256));
  rows = std::max(rows, rowSlots * s.columnBlocks / maxBlocks);
  s.blockRows = llvm::alignTo(rows, s.tileRows);
  s.rowBlocks = divideCeilSigned(rowSlots, s.blockRows);
}

void Scheduler::chooseThreads() {
  int64_t instructions = 0;
  for (const Node &node : form.nodes)
    instructions += getOwnCost(node);
  double elements = double(form.rows) * form.columns;
  double effort =
      elements * (streamedBytes + instructions / 2.0 + 8 * s.scatteredAccesses);
  s.maxThreads = std::clamp<double>(effort / bytesPerThread, 1, s.getBlocks());
  s.streams = elements * streamedBytes >= streamingBytes;
}

Result<CpuSchedule> Scheduler::run() {
  chooseLanes();
  for (int64_t maxRows = runBytes; maxRows > 0; maxRows /= 2) {
    chooseTiles(maxRows);
    if (getStackBytes() <= maxStackBytes)
      break;
  }
  if (getStackBytes() > maxStackBytes)
    return Error{"its rows' column sums would not fit in the cache"};
  chooseKept();
  chooseBlocks();
  if (s.getBlocks() > std::numeric_limits<int32_t>::max())
    return Error{"it would need too many blocks"};

  s.fitsInCache = s.blockColumns * s.lanes * streamedBytes <= streamingBytes;
  s.scatteredAccesses = llvm::count_if(accesses, [&](const Access &access) {
    return !s.findStaged(access.isStore, access.id) &&
           form.getLanePattern(access.offset, s.lanes)
                   .ignoringAlignment(s.lanes)
                   .kind == LanePattern::Kind::Scattered;
  });
  chooseThreads();
  return s;
}

Result<CpuSchedule> CpuSchedule::choose(const KernelForm &form,
                                        const CpuTarget &target) {
  return Scheduler(form, target).run();
}

std::string CpuSchedule::describe(const KernelForm &form) const {
  std::string text = form.getScheduleName(isResident());
  if (!staged.empty())
    text += fmt::format(", transposing {} x {} tiles", tileRows,
                        blockColumns * lanes);
  text += fmt::format(": {}, {}, {}", form.describeSize(),
                      formatCount(lanes, "lane"),
                      formatCount(getBlocks(), "block"));
  if (!kept.empty())
    text += fmt::format(", keeps {}", formatCount(kept.size(), "value"));
  if (scatteredAccesses > 0)
    text += fmt::format(", {} scattered", scatteredAccesses);
  return streams ? text + ", bypasses the cache" : text;
}
