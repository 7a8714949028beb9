#include "fusion/Schedule/Cost.h"

#include <algorithm>

using namespace fusion;

double Cost::getBusySeconds(const Speed &speed) const {
  // Loads, stores, and their addresses and conversions.
  constexpr double instructionsPerByte = 0.5;
  return std::max(
      {bytes / speed.bytes,
       (instructions + instructionsPerByte * bytes) / speed.instructions,
       narrowFlops / speed.narrowFlops + f32Flops / speed.f32Flops +
           f64Flops / speed.f64Flops});
}

double Cost::getSeconds(const Speed &speed) const {
  double share = blocks == 0 ? 1 : std::min(blocks / speed.blocks, 1.0);
  return speed.launchSeconds + getBusySeconds(speed) / share;
}

Cost &Cost::operator+=(const Cost &part) {
  bytes += part.bytes;
  instructions += part.instructions;
  narrowFlops += part.narrowFlops;
  f32Flops += part.f32Flops;
  f64Flops += part.f64Flops;
  blocks += part.blocks;
  return *this;
}
