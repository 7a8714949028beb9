// Decodes a whole kernel: its branches, its calls, and all that lies between.

#ifndef FUSION_SIMULATOR_INSTRUCTIONS_CONTROLFLOW_H
#define FUSION_SIMULATOR_INSTRUCTIONS_CONTROLFLOW_H

#include "Decode/Decoder.h"

namespace fusion::sim {

/// Inlines every call. `kernel` refers to `module` afterward.
[[nodiscard]] MaybeError decodeKernel(const ModuleSyntax &module,
                                      const Function &function,
                                      const AddressTable &globals,
                                      Kernel &kernel);

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_INSTRUCTIONS_CONTROLFLOW_H
