#ifndef FUSION_LIB_CODEGEN_CPU_OPERANDREADER_H
#define FUSION_LIB_CODEGEN_CPU_OPERANDREADER_H

#include "../Evaluator.h"
#include "fusion/Schedule/CpuTiling.h"

namespace fusion::cpu {

/// `count` indices from `first` on.
struct Stretch {
  mlir::Value first, count;
};

/// Gives an operand of a contraction as the words that units multiply. Its
/// *lines* are the first operand's rows, or the result's columns. Terms past
/// the last are zeros, and lines past the last hold anything.
class OperandReader {
public:
  OperandReader(Emitter &e, const CpuTiling &tiling, const KernelForm &form,
                const Buffers &buffers);

  void setBatch(mlir::Value batch);

  /// Some vectors for each matrix.
  using Vectors = llvm::SmallVector<llvm::SmallVector<mlir::Value>>;

  /// `line`, or the last if there is no such one.
  mlir::Value clamp(mlir::Value line) const {
    return e.min(line, e.size(form.rows - 1));
  }
  /// One run of a line's terms.
  Vectors readRun(mlir::Value line, mlir::Value run, bool isRagged);
  /// Each word of one run of `lines`, which fill a vector.
  llvm::SmallVector<mlir::Value> readTurned(int64_t matrix,
                                            llvm::ArrayRef<mlir::Value> lines,
                                            mlir::Value run, bool isRagged);
  /// For each matrix, one word of a vector of lines.
  llvm::SmallVector<mlir::Value> readAcross(mlir::Value slot, mlir::Value word,
                                            bool isRagged);
  /// Asks for `lanes` elements from there on, along the axis that they lie on.
  void prefetch(mlir::Value line, mlir::Value term, int64_t lanes);
  void prefetch(int64_t matrix, mlir::Value line, mlir::Value term,
                int64_t lanes);

  /// Asks for one of so many `parts` of the columns that are packed at a time.
  void prefetchPart(mlir::Value firstLine, mlir::Value firstRun,
                    mlir::Value part, int64_t parts);

  /// Runs `body` for each of `runs`, and says if it may be ragged.
  void forEachRun(Stretch runs,
                  llvm::function_ref<void(mlir::Value, bool)> body);

protected:
  /// `form` at every `stride`th term, from `first` on.
  static KernelForm takeEvery(KernelForm form, int64_t stride, int64_t first);
  Evaluator enter(const KernelForm &part, int64_t lanes) const;
  void prefetch(const KernelForm &part, llvm::ArrayRef<Store> wanted,
                mlir::Value line, mlir::Value term, int64_t lanes);

  Emitter &e;
  const CpuTiling &s;
  const KernelForm &form;
  int64_t matrices;
  bool isFirst;

private:
  /// An evaluator for each of the phases, or for all terms.
  llvm::SmallVector<Evaluator, 2> enterRun(mlir::Value line, mlir::Value run,
                                           bool isRagged) const;
  llvm::SmallVector<mlir::Value>
  readRun(int64_t matrix, llvm::MutableArrayRef<Evaluator> parts);
  llvm::SmallVector<mlir::Value> turnNibbles(int64_t matrix,
                                             llvm::ArrayRef<mlir::Value> lines,
                                             mlir::Value run);
  mlir::Value widen(mlir::Value terms) const;
  mlir::Value toWords(mlir::Value terms) const;

  const Buffers &buffers;
  /// The form of the even terms and that of the odd ones, if it is read so.
  llvm::SmallVector<KernelForm, 0> phases;
  /// What `findStoredPairs` gives, if it is read so.
  std::optional<KernelForm> wordForm;
  mlir::Value batch;
};

} // namespace fusion::cpu

#endif // FUSION_LIB_CODEGEN_CPU_OPERANDREADER_H
