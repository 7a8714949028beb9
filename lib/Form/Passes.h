#ifndef FUSION_LIB_FORM_PASSES_H
#define FUSION_LIB_FORM_PASSES_H

#include "fusion/Form/KernelForm.h"

namespace fusion {

/// Divides the work of `form`, whose nodes are complete, into passes.
void assignPasses(KernelForm &form);

} // namespace fusion

#endif // FUSION_LIB_FORM_PASSES_H
