// How a GPU's threads cover a kernel's rows and columns, and what that costs.

#ifndef FUSION_ANALYSIS_GPUSCHEDULE_H
#define FUSION_ANALYSIS_GPUSCHEDULE_H

#include "fusion/Analysis/GpuTarget.h"
#include "fusion/Analysis/KernelForm.h"
#include "fusion/Analysis/RunningSum.h"

namespace fusion {

constexpr int64_t warpSize = 32;
constexpr int64_t sectorBytes = 32;
constexpr int64_t vectorBytes = 16;
/// Past this, shared memory is dynamic: a launch must ask for it.
constexpr int64_t maxSharedBytes = 48 * 1024;

/// Threads `stride` apart, `count` of them, that reduce together.
struct ThreadGroup {
  int64_t count;
  int64_t stride;

  /// How many of them share a warp, and so reduce with shuffles.
  int64_t getCountInWarp() const {
    return std::clamp<int64_t>(warpSize / stride, 1, count);
  }
  /// How many results the shuffles leave, to be reduced in shared memory.
  int64_t getWarps() const { return count / getCountInWarp(); }
};

/// A load or store that passes through a tile in shared memory.
struct StagedAccess {
  enum class Kind {
    /// It is contiguous along rows rather than columns. On the side of global
    /// memory, a thread moves `rowLanes` by `columnLanes` elements, which it
    /// transposes in registers.
    Transposed,
    /// The tile's rows follow each other in memory, and move as one run of
    /// aligned vectors, however each row is aligned.
    Run
  };

  Kind kind;
  bool isStore;
  /// Which of the form's stores or nodes this is.
  uint32_t id;
  int64_t elements = 0;
  int64_t rowLanes = 1;
  int64_t columnLanes = 1;
  /// The elements of padding after each `rowLanes` rows of the tile, which
  /// spread a warp's accesses over all banks.
  int64_t skew = 0;
  /// The load whose tile this store overwrites, if any.
  std::optional<NodeId> replaces;
};

/// One loop nest serves every kernel. A *slot* is a vector of `lanes` indices
/// along the form's lane axis, or one index along the other. A thread runs
///
///   for each of its block's tiles            more than one: a persistent grid
///     for each of `steps`                    more than one: staged accesses
///       for each of `rowsPerThread` slots    unrolled
///         for each pass
///           for each of `spans`              more than one: a long row
///             for each of `chunks` slots     unrolled
///
/// Layer norm on 4096 bf16 columns has 8 lanes, 128 column threads and 4 chunks
/// in one span, so each thread keeps 32 elements in registers for all 3 passes.
///
/// Where rows are reduced, `lanes` and `columnThreads` set the order of the
/// sums, and do not depend on the number of rows.
struct GpuSchedule {
  /// The schedule of `form` on `target`, or why none fits.
  static Result<GpuSchedule> choose(const KernelForm &form, GpuTarget target);

  int64_t getLanes(Variable axis) const { return axis == laneAxis ? lanes : 1; }
  int64_t getThreads() const { return rowThreads * columnThreads; }
  int64_t getBlocks() const { return rowBlocks * columnBlocks; }
  /// The threads that differ only along `axis`.
  ThreadGroup getGroup(Variable axis) const;
  /// The slots that a tile covers.
  int64_t getTileRows() const { return steps * rowsPerThread * rowThreads; }
  int64_t getTileColumns() const { return spans * chunks * columnThreads; }
  /// Whether a row stays in registers from pass to pass.
  bool isResident() const { return spans == 1; }
  /// How many blocks write a result of `partial`.
  int64_t getPartialCount(const Partial &partial) const {
    return partial.keepsColumns ? rowBlocks : getBlocks();
  }
  const StagedAccess *findStaged(bool isStore, uint32_t id) const;
  /// Whether a tile is there for this reason.
  bool stages(StagedAccess::Kind kind) const;
  /// Whether each pass over a row reads global memory again.
  bool streams() const {
    return !isResident() && !stages(StagedAccess::Kind::Run);
  }

  Variable laneAxis;
  int64_t lanes = 1;
  int64_t rowSlots = 1;
  int64_t columnSlots = 1;

  int64_t rowThreads = 1;
  int64_t rowsPerThread = 1;
  int64_t steps = 1;
  int64_t tiles = 1;
  int64_t rowBlocks = 1;

  int64_t columnThreads = 1;
  int64_t chunks = 1;
  int64_t spans = 1;
  int64_t columnBlocks = 1;

  /// Whether streamed loads are all issued before the first is used.
  bool loadsFirst = true;
  /// Whether the next step's are issued before this one is computed.
  bool prefetches = false;
  /// Whether column sums leave the registers to the row.
  bool keepsSumsInShared = false;
  /// The blocks that ptxas is to fit on a multiprocessor, or 0 for as many as
  /// it likes. It then saves registers by moving loads down to their uses.
  int64_t residentBlocks = 0;
  std::optional<RunningSum> runningSum;
  llvm::SmallVector<StagedAccess, 1> staged;
  int64_t sharedBytes = 0;
};

/// A `ScheduledKernel` that is known to be a GPU's.
struct GpuKernel {
  static Result<GpuKernel> forPart(mlir::Region &part, GpuTarget target);

  /// Whether some index, even of a masked thread, does not fit in 31 bits.
  bool needsWideIndices() const;

  /// As in "row-resident: 16384 x 4096, 8 lanes, ...".
  std::string describe() const;

  KernelForm form;
  GpuSchedule schedule;
  double traffic = 0;
};

} // namespace fusion

#endif // FUSION_ANALYSIS_GPUSCHEDULE_H
