// The payload of each version of the format. The readers take any bytes, and
// leave it to the caller to verify the Plans.

#ifndef FUSION_LIB_RUNTIME_PACKAGEVERSIONS_H
#define FUSION_LIB_RUNTIME_PACKAGEVERSIONS_H

#include "fusion/Runtime/Package.h"

namespace fusion {

Result<Package> readVersion1(std::string_view payload);

Result<Package> readVersion2(std::string_view payload);
std::string writeVersion2(const Package &package);

Error describeDamage(std::string_view reason);

} // namespace fusion

#endif // FUSION_LIB_RUNTIME_PACKAGEVERSIONS_H
