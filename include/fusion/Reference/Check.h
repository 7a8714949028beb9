// Holds a device's results against the reference interpreter's.
// docs/fusion-run.md states the tolerances.

#ifndef FUSION_REFERENCE_CHECK_H
#define FUSION_REFERENCE_CHECK_H

#include "fusion/Reference/Interpreter.h"

#include <optional>
#include <string>

namespace fusion {

/// How one result compares.
struct Verdict {
  /// The type whose tolerance applies. Without one, it must match exactly.
  std::optional<ElementType> precision;
  /// The largest finite difference.
  double largestError = 0;
  /// How many FP8 values are a neighbour of the right one.
  int64_t flippedCodes = 0;
  /// How many values are outside the tolerance, but no further than rounding
  /// errors move the reference itself.
  int64_t illConditioned = 0;
  /// So many are ill-conditioned that the comparison says too little.
  bool isInconclusive = false;
  /// What is wrong, as in "is 3 at [0, 2], but ...". Empty if nothing is.
  std::string mismatch;
};

/// A verdict on each of `results`, which a device computed for `function`. An
/// error means that there is no verdict, not that the results are wrong.
Result<std::vector<Verdict>> checkResults(mlir::func::FuncOp function,
                                          std::span<const Tensor> arguments,
                                          std::span<const Tensor> results,
                                          InterpreterOptions options = {});

} // namespace fusion

#endif // FUSION_REFERENCE_CHECK_H
