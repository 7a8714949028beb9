// What `--fusion-decompose` rewrites besides composites.

#ifndef FUSION_LIB_TRANSFORMS_DECOMPOSEPATTERNS_H
#define FUSION_LIB_TRANSFORMS_DECOMPOSEPATTERNS_H

#include "mlir/IR/PatternMatch.h"

namespace fusion {

void populateNormalizationPatterns(mlir::RewritePatternSet &patterns);
void populateEmptyTensorPatterns(mlir::RewritePatternSet &patterns);
void populateComplexPatterns(mlir::RewritePatternSet &patterns);

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_DECOMPOSEPATTERNS_H
