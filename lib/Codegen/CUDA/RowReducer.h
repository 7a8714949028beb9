#ifndef FUSION_LIB_CODEGEN_CUDA_ROWREDUCER_H
#define FUSION_LIB_CODEGEN_CUDA_ROWREDUCER_H

#include "Accumulator.h"

#include <memory>

namespace fusion {

/// How one thread takes part in reducing a row. The object's construction
/// starts it, `add` takes in elements, and the shares that it then hands out
/// are merged across the row's threads, which finishes their nodes.
class RowReducer {
public:
  /// Visits each element of the span that has just been added.
  using Revisit =
      llvm::function_ref<void(llvm::function_ref<void(Evaluator &)>)>;
  struct NodeShare {
    NodeId node;
    ThreadBlock::Share share;
  };

  /// The reducer of the row reduction `node`, as `schedule` wants it.
  static std::unique_ptr<RowReducer> create(Emitter &e, const KernelForm &form,
                                            const GpuSchedule &schedule,
                                            NodeId node);
  virtual ~RowReducer() = default;

  virtual void beginSpan() {}
  virtual void add(Evaluator &element) = 0;
  virtual void endSpan(const Evaluator &row, Revisit revisit) {}
  /// What is merged in `round`, if anything. `row` knows earlier rounds'
  /// totals.
  virtual std::optional<NodeShare> getShare(Evaluator &row, int round) = 0;
};

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_ROWREDUCER_H
