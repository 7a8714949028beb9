#ifndef FUSION_TARGET_SPEED_H
#define FUSION_TARGET_SPEED_H

namespace fusion {

/// What a device sustains, for estimates of time. Rates are for each second.
struct Speed {
  /// What a step takes however little it does.
  double launchSeconds;
  double bytes;
  /// An instruction on a vector or a warp counts once for each element.
  double instructions;
  /// In library calls, on 16-bit, f32 and f64 matrices. FP8 goes twice as fast
  /// as 16 bits, and tf32 half as fast.
  double narrowFlops, f32Flops, f64Flops;
  /// The blocks that it takes to reach these rates.
  int blocks;
};

} // namespace fusion

#endif // FUSION_TARGET_SPEED_H
