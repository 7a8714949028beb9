// Loads and stores, with their checks and their counts.

#ifndef FUSION_SIMULATOR_MACHINE_ACCESS_H
#define FUSION_SIMULATOR_MACHINE_ACCESS_H

#include "Machine/Races.h"

namespace fusion::sim {

/// The handler that moves `size` bytes for each lane, a power of two up to 32.
/// Its step lists a row for each word of data, then the address's two rows.
Handler getAccessHandler(Access access, unsigned size);

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_MACHINE_ACCESS_H
