#ifndef FUSION_LIB_CODEGEN_CUDA_ACCUMULATOR_H
#define FUSION_LIB_CODEGEN_CUDA_ACCUMULATOR_H

#include "../Evaluator.h"
#include "ThreadBlock.h"

namespace fusion {

/// One thread's share of a reduction in progress: a value for each of `count`
/// slots, with `lanes` in each.
class Accumulator {
public:
  /// Starts at the identity, in registers unless `block` has a `home` for it.
  Accumulator(Emitter &e, const KernelForm &form, const Reduction &reduction,
              NodeId term, llvm::ArrayRef<Variable> axes, int64_t lanes,
              int64_t count = 1, ThreadBlock *block = nullptr,
              const SharedBuffer *home = nullptr);

  /// Takes in the term at `element`.
  void add(Evaluator &element, mlir::Value slot = {});
  mlir::Value get(mlir::Value slot = {}) const;
  void set(mlir::Value value, mlir::Value slot = {});
  ThreadBlock::Share getShare(const SharedBuffer *scratch,
                              mlir::Value slot = {}) const {
    return {reduction.kind, get(slot), reduction.getResult(), scratch};
  }

private:
  mlir::Value getPlaces(mlir::Value slot) const;
  mlir::Value addProduct(Evaluator &element, mlir::Value sum) const;

  Emitter *e;
  const KernelForm *form;
  Reduction reduction;
  NodeId term;
  /// What it reduces over.
  llvm::SmallVector<Variable, 2> axes;
  int64_t lanes;
  Registers registers;
  ThreadBlock *block;
  mlir::Value memory;
};

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_ACCUMULATOR_H
