#ifndef FUSION_LIB_CODEGEN_CPU_MULTIPLIER_H
#define FUSION_LIB_CODEGEN_CPU_MULTIPLIER_H

#include "PackedOperand.h"

namespace fusion::cpu {

/// The innermost loops of a contraction, whose sums are in registers.
class Multiplier {
public:
  Multiplier(Emitter &e, const CpuTiling &tiling, PackedOperand &a,
             PackedOperand &b);

  /// One unit's share of one step.
  struct Work {
    /// Among the rows and the columns that are packed.
    mlir::Value row, packedColumn;
    /// Among the span's columns, and among all.
    mlir::Value spanColumn, column;
    Stretch runs;
    /// Where the columns start that are packed or streamed after these.
    mlir::Value nextColumn, nextRun;
  };
  /// Adds its products to the span's sums. The first step sets them.
  void multiply(const Work &work);
  /// Each later unit is asked for while the one before it is multiplied.
  void prefetchFirstUnit(mlir::Value column, Stretch runs);

  /// `lanes` of the span's sums.
  mlir::Value load(int64_t product, mlir::Value row, mlir::Value column,
                   int64_t lanes) const;

private:
  /// A vector for each product, row and column of a unit.
  class Sums;
  using Products = llvm::iota_range<int64_t>;

  void multiplyAlongTerms(const Work &work);
  void multiplyAlongColumns(const Work &work, bool isRagged, Products products);
  /// `isRagged` says that a unit which streams reaches past the last column.
  void addRunsAlongColumns(const Work &work, bool isRagged, Stretch runs,
                           Sums &sums);
  void addTurnedRuns(const Work &work, bool isRagged, Stretch runs, Sums &sums);
  void addWord(const Work &work, bool isRagged, mlir::Value word, Sums &sums);
  void prefetchNext(int64_t product, const Work &work, mlir::Value run);
  void prefetchPacked(const Work &work, mlir::Value word, int64_t together);
  void addCorrections(const Work &work, mlir::Value run, Sums &sums);
  /// Has `addRuns` add some runs to some sums, until `sums` has them all.
  void addScaledBlocks(const Work &work, Sums &sums,
                       llvm::function_ref<void(Stretch, Sums &)> addRuns);
  mlir::Value multiplyScales(const Work &work, mlir::Value blocks,
                             const Sums &sums);
  void prefetchRun(int64_t product, mlir::Value column, mlir::Value run);
  mlir::Value addWords(mlir::Value a, mlir::Value b, mlir::Value sum) const;
  mlir::Value locate(int64_t product, mlir::Value row,
                     mlir::Value column) const;

  Emitter &e;
  const CpuTiling &s;
  PackedOperand &a, &b;
  mlir::Value memory;
};

} // namespace fusion::cpu

#endif // FUSION_LIB_CODEGEN_CPU_MULTIPLIER_H
