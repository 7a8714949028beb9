#ifndef FUSION_LIB_TRANSFORMS_SINKCONCAT_H
#define FUSION_LIB_TRANSFORMS_SINKCONCAT_H

#include "mlir/IR/PatternMatch.h"

namespace fusion {

/// Within a kernel, a concat is a choice for each element, and each side loads
/// its own operands. At a result it is only several stores. So these patterns
/// move a concat of two computed halves, such as a gate's gradient, below its
/// users.
void populateSinkConcatPatterns(mlir::RewritePatternSet &patterns);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SINKCONCAT_H
