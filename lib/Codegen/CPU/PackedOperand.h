#ifndef FUSION_LIB_CODEGEN_CPU_PACKEDOPERAND_H
#define FUSION_LIB_CODEGEN_CPU_PACKEDOPERAND_H

#include "OperandReader.h"

namespace fusion::cpu {

/// An operand that is also kept on the stack, a step of its terms at a time.
class PackedOperand : public OperandReader {
public:
  PackedOperand(Emitter &e, const CpuTiling &tiling, const KernelForm &form,
                const Buffers &buffers);

  /// Packs `lines` of the terms in `runs`, or only their scales if it is
  /// streamed. The places below count from their starts.
  void pack(Stretch lines, Stretch runs);
  /// `lanes` words, along the terms or the lines as they were packed.
  mlir::Value load(int64_t matrix, mlir::Value line, mlir::Value word,
                   int64_t lanes) const;
  mlir::Value loadScales(int64_t matrix, mlir::Value line, mlir::Value block,
                         int64_t lanes) const;
  mlir::Value loadCorrection(mlir::Value row, mlir::Value run) const;
  /// The room for the scales of a line.
  int64_t getScalePitch() const;

private:
  /// Words on the stack. Lines lie side by side in groups of `abreast`, which
  /// is 1 if each line's terms are adjacent.
  struct Panel {
    mlir::Value memory;
    int64_t abreast, groupWords, matrixWords;
  };
  Panel allocate(int64_t lines, int64_t words, int64_t abreast) const;
  mlir::Value locate(const Panel &panel, int64_t matrix, mlir::Value line,
                     mlir::Value word) const;
  void packAlongTerms(const Panel &to, Stretch lines, Stretch runs);
  void packAcross(const Panel &to, Stretch lines, Stretch words);
  void turnToAcross(Stretch lines, Stretch runs);
  void turnToTerms(Stretch lines, Stretch words);
  void packScales(Stretch lines, Stretch runs);
  void packCorrections(Stretch lines, Stretch runs);
  mlir::Value locateScale(int64_t matrix, mlir::Value line,
                          mlir::Value block) const;

  int64_t mostLines;
  bool hasAdjacentLines;
  mlir::Value scales, corrections;
  Panel panel{};
};

} // namespace fusion::cpu

#endif // FUSION_LIB_CODEGEN_CPU_PACKEDOPERAND_H
