#ifndef FUSION_LIB_CODEGEN_LAUNCH_H
#define FUSION_LIB_CODEGEN_LAUNCH_H

#include "fusion/Dialect/Ops.h"

namespace fusion {

/// Gives `launch` what other passes have noted on the kernel that it replaces.
inline void inheritAttributes(LaunchOp launch, KernelOp kernel) {
  launch->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  launch->removeDiscardableAttr(FusionDialect::schedulesAttrName);
}

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_LAUNCH_H
