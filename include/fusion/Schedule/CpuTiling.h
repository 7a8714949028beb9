// How a CPU's registers and caches cover a contraction.

#ifndef FUSION_SCHEDULE_CPUTILING_H
#define FUSION_SCHEDULE_CPUTILING_H

#include "fusion/Schedule/Tiling.h"
#include "fusion/Target/Target.h"

namespace fusion {

struct CpuTileDecisions : TileSizes {
  int64_t span = 1;
  bool isAlongTerms = false;
  bool streams = false;
};

/// Operands are packed on the stack as *words*. A word is as wide as a sum, and
/// holds one widened term, or several that one instruction multiplies. A thread
/// runs
///
///   for each `span` of its blocks, side by side
///     for each step of `blockTerms`
///       pack the rows
///       for each few columns
///         pack them, unless it streams them
///         for each unit, multiply
///     for each of those blocks, run the epilogue
///
/// With vectors along the columns, an invariant sum takes its terms in order,
/// whatever the tiles. Along the terms, each lane has a share of the sum, and
/// the order depends on `blockTerms` alone. So an invariant dot has its vectors
/// along the columns, and few rows *turn* squares of terms as they stream them.
struct CpuTiling : Tiling {
  /// The most that the packed operands and the sums may take.
  static constexpr int64_t maxStackBytes = 1216 << 10;
  /// Operands are computed so many terms at a time, if they lie along those.
  static constexpr int64_t longestRun = 32;

  /// So many rows share the second operand's words while those are in
  /// registers.
  static constexpr int64_t streamedRows = 4;

  /// Those of a unit that has many rows, among `columns`.
  static int64_t getPanelColumns(const CpuTarget &target, int64_t columns) {
    if (target.vectorBytes != 64)
      return target.vectorBytes / 2;
    // Units of 8 rows by 3 vectors leave fewer rows over than those of 6 by 4.
    return columns % 48 == 0 ? 48 : 64;
  }

  /// If each pair of terms lies beside that of the next line: `operand` with
  /// those pairs as its columns, and two rows for each line.
  static std::optional<KernelForm> findStoredPairs(KernelForm operand);

  /// Room for `words`, in an odd number of cache lines. Lines that are so far
  /// apart spread over all of a cache's sets.
  static int64_t getPitch(int64_t words, int64_t wordBytes);

  /// What makes the second operand's terms unsigned, if the target multiplies
  /// four of these at once.
  static std::optional<int64_t> findByteOffset(const Contraction &contraction,
                                               const CpuTarget &target);
  static constexpr int64_t nibbleOffset = 8;

  static Result<CpuTiling> choose(Contraction contraction,
                                  const CpuTarget &target);

  CpuTiling(Contraction contraction, const CpuTileDecisions &decisions,
            const CpuTarget &target);

  /// Says why the loops cannot run this, if they can't.
  Status verify() const;

  int64_t getRunTerms() const { return std::min(blockTerms, longestRun); }
  int64_t getRunWords() const { return getRunTerms() / wordTerms; }
  bool turns() const {
    return streams && !isAlongTerms &&
           contraction.b.laneAxis == Variable::Column;
  }
  int64_t getBlockWords() const { return blockTerms / wordTerms; }
  /// The words from one packed line of terms to the next.
  int64_t getLinePitch() const;
  /// The same for the rows of sums.
  int64_t getSumPitch() const;
  /// The columns that are packed at a time.
  int64_t getPackedColumns() const {
    return isAlongTerms ? unitColumns : blockColumns;
  }
  int64_t getStackBytes() const;
  /// The threads that a run's sizes are worth.
  Size getThreads() const;
  double countMultiplyingInstructions() const;
  std::string describe(const KernelForm &) const;

  int64_t span;
  bool isAlongTerms, streams;
  int64_t wordBytes, wordTerms;
  /// Those of a register.
  int64_t vectorWords;
  /// Whether each run has its even terms first. The second operand then splits
  /// its bytes into 4-bit values without a shuffle.
  bool splitsPairs;
  /// Where words hold bytes, this is added to the second operand's. Each run of
  /// a row then has a *correction*, which takes that out of its sums.
  int64_t byteOffset = 0;
};

} // namespace fusion

#endif // FUSION_SCHEDULE_CPUTILING_H
