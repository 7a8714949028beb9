#ifndef FUSION_LIB_COMPILER_ADVICE_H
#define FUSION_LIB_COMPILER_ADVICE_H

#include "mlir/IR/DialectRegistry.h"

namespace fusion {

/// Makes upstream's errors for the commonest mistakes say what to write.
void registerAdvice(mlir::DialectRegistry &registry);

} // namespace fusion

#endif // FUSION_LIB_COMPILER_ADVICE_H
