// A gate's gradient is one pass, however the gate is spelled.

!x = tensor<600x256xbf16>
!y = tensor<600x128xbf16>
!bias = tensor<256xbf16>

func.func private @biased(%x: !x, %bias: !bias) -> !y {
  %0 = fusion.broadcast %bias dims [1] : (!bias) -> !x
  %1 = arith.addf %x, %0 : !x
  %2 = fusion.reshape %1 : (!x) -> tensor<600x2x128xbf16>
  %3 = fusion.gated_activation silu %2 : (tensor<600x2x128xbf16>) -> !y
  return %3 : !y
}

// RUN: %run %s --check --entry=with_bias | FileCheck %s --check-prefix=BIAS
// BIAS: total 2 kernels
func.func @with_bias(%x: !x, %bias: !bias, %dy: !y) -> (!y, !x, !bias) {
  %0:3 = fusion.vjp @biased(%x, %bias) cotangents(%dy) wrt [0, 1] : (!x, !bias, !y) -> (!y, !x, !bias)
  return %0#0, %0#1, %0#2 : !y, !x, !bias
}

func.func private @chunked(%x: !x) -> !y {
  %0 = fusion.slice %x axis 1 from 0 to 128 : (!x) -> !y
  %1 = fusion.slice %x axis 1 from 128 to 256 : (!x) -> !y
  %2 = fusion.activation silu %0 : !y
  %3 = arith.mulf %2, %1 : !y
  return %3 : !y
}

// RUN: %run %s --check --entry=from_slices | FileCheck %s --check-prefix=SLICES
// SLICES: total 1 kernel
func.func @from_slices(%x: !x, %dy: !y) -> (!y, !x) {
  %0:2 = fusion.vjp @chunked(%x) cotangents(%dy) wrt [0] : (!x, !y) -> (!y, !x)
  return %0#0, %0#1 : !y, !x
}

// The slope is above 1 here, so its product with the other half would overflow.
// RUN: %run %s --check --entry=huge_times_zero | FileCheck %s --check-prefix=HUGE
// HUGE: result0 tensor<2x1xf32> [0, 0]
func.func @huge_times_zero() -> tensor<2x1xf32> {
  %x = arith.constant dense<[[2.0], [3.4e38]]> : tensor<2x1xf32>
  %dy = arith.constant dense<0.0> : tensor<1xf32>
  %0 = fusion.gated_activation_backward gelu %dy, %x : (tensor<1xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  return %0 : tensor<2x1xf32>
}
