// The oracle: it evaluates each op from its definition, in f64, and rounds the
// results once. It shares no code with decomposition or code generation.

#ifndef FUSION_REFERENCE_INTERPRETER_H
#define FUSION_REFERENCE_INTERPRETER_H

#include "fusion/Support/Result.h"
#include "fusion/Support/Tensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <functional>
#include <span>
#include <vector>

namespace fusion {

struct InterpreterOptions {
  /// Unless it is 0, ops that a device may compute inexactly get random errors
  /// of the size that a device may make. `-n` gives the opposite errors to `n`.
  int perturbation = 0;
  /// Called before each op, with the number that are done and their total.
  std::function<void(uint64_t, uint64_t)> onProgress;
};

/// Evaluates `function`, which has static shapes and no calls.
Result<std::vector<Tensor>> interpret(mlir::func::FuncOp function,
                                      std::span<const Tensor> arguments,
                                      const InterpreterOptions &options = {});

} // namespace fusion

#endif // FUSION_REFERENCE_INTERPRETER_H
