#ifndef FUSION_SCHEDULE_COST_H
#define FUSION_SCHEDULE_COST_H

#include "fusion/Target/Speed.h"

namespace fusion {

/// What one step asks of a device. Its time is estimated as
///
///   launch + max(bytes / bandwidth, instructions / rate, flops / rate) / share
///
/// where `share` is the part of the device that its blocks fill.
struct Cost {
  /// Its time if it filled the device and needed no launch. This grows in
  /// proportion to the number of rows.
  double getBusySeconds(const Speed &speed) const;
  double getSeconds(const Speed &speed) const;
  /// Adds another part of the same launch.
  Cost &operator+=(const Cost &part);

  /// Those of the sectors that it moves.
  double bytes = 0;
  double instructions = 0;
  /// On 16-bit, f32 and f64 matrices.
  double narrowFlops = 0, f32Flops = 0, f64Flops = 0;
  /// 0 stands for enough to fill the device.
  double blocks = 0;
};

} // namespace fusion

#endif // FUSION_SCHEDULE_COST_H
