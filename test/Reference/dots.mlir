// DEFINE: %{run} = fusion-run %s --device=ref --entry
// RUN: %{run}=dots | FileCheck %s --check-prefix=DOTS
// RUN: %{run}=fp8 | FileCheck %s --check-prefix=FP8
// RUN: %{run}=scales | FileCheck %s --check-prefix=SCALES

!m = tensor<2x2xf32>
!v = tensor<2xf32>
!s = tensor<f32>
!z = tensor<1xcomplex<f32>>

// DOTS: result0 {{.*}} [19, 22, 43, 50]
// DOTS: result1 {{.*}} [23, 31, 34, 46]
// DOTS: result2 {{.*}} [19, 50]
// DOTS: result3 {{.*}} 69
// DOTS: result4 {{.*}} [0, 0]
// DOTS: result5 {{.*}} (-5, 10)
func.func @dots() -> (!m, !m, !v, !s, !v, tensor<complex<f32>>) {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %b = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !m
  %0 = fusion.dot %a, %b contract [-1] x [0] : (!m, !m) -> !m
  %1 = fusion.dot %a, %b contract [0] x [1] : (!m, !m) -> !m
  %2 = fusion.dot %a, %b batch [0] x [1] contract [1] x [0] : (!m, !m) -> !v
  %3 = fusion.dot %a, %b contract [0, 1] x [1, 0] : (!m, !m) -> !s
  %none = arith.constant dense<> : tensor<2x0xf32>
  %4 = fusion.dot %none, %none batch [0] x [0] contract [1] x [1]
      : (tensor<2x0xf32>, tensor<2x0xf32>) -> !v
  %y = arith.constant dense<(1.0, 2.0)> : !z
  %z = arith.constant dense<(3.0, 4.0)> : !z
  %5 = fusion.dot %y, %z contract [0] x [0] : (!z, !z) -> tensor<complex<f32>>
  return %0, %1, %2, %3, %4, %5 : !m, !m, !v, !s, !v, tensor<complex<f32>>
}

// FP8: result0 {{.*}} 1.375
// Delayed scales of 2 and 128: 8.5 rounds to 8, and 3.75 saturates at 3.5.
// FP8: result1 {{.*}} 57
// Current scales of 32 and 448 / 3.75: only 8.5 moves.
// FP8: result2 {{.*}} {{60$|60.0000|59.9999}}
func.func @fp8() -> (!s, !s, !s) {
  %a = arith.constant dense<[1.0, 2.0]> : tensor<2xf8E4M3FN>
  %b = arith.constant dense<[3.0, 4.0]> : tensor<2xf8E5M2>
  %half = arith.constant dense<0.5> : !s
  %quarter = arith.constant dense<0.25> : !s
  %0 = fusion.scaled_dot %a, %b, %half, %quarter contract [0] x [0]
      : (tensor<2xf8E4M3FN>, tensor<2xf8E5M2>, !s, !s) -> !s
  %x = arith.constant dense<[8.5, 14.0]> : !v
  %w = arith.constant dense<[1.0, 3.75]> : !v
  %history = arith.constant dense<0.0> : tensor<3x4xf32>
  %scale = arith.constant dense<[2.0, 128.0, 1.0]> : tensor<3xf32>
  %1 = fusion.fp8_dot %x, %w, %history, %scale contract [0] x [0]
      : (!v, !v, tensor<3x4xf32>, tensor<3xf32>) -> !s
  %u = arith.constant dense<[0.9375, 3.75]> : !v
  %2 = fusion.fp8_dot %x, %u contract [0] x [0] : (!v, !v) -> !s
  return %0, %1, %2 : !s, !s, !s
}

!h = tensor<4xf32>

// SCALES: result0 {{.*}} [2, 7, 3, 4]
// SCALES: result1 {{.*}} 32
// SCALES: result2 {{.*}} 28672
// SCALES: result3 {{.*}} 5
// SCALES: result4 {{.*}} 3.4028235e+38
func.func @scales() -> (!h, !s, !s, !s, !s) {
  %history = arith.constant dense<[4.0, 100.0, 7.0, 3.0]> : !h
  %amax = arith.constant dense<2.0> : !s
  %scale = arith.constant dense<5.0> : !s
  %nan = arith.constant dense<0x7FC00000> : !s
  %tiny = arith.constant dense<1.0e-40> : !s
  %0:2 = fusion.update_scale %history, %amax, %scale {format = f8E4M3FN, margin = 1}
      : (!h, !s, !s) -> (!h, !s)
  %1:2 = fusion.update_scale %history, %amax, %scale {format = f8E5M2, most_recent}
      : (!h, !s, !s) -> (!h, !s)
  %2:2 = fusion.update_scale %history, %nan, %scale {format = f8E5M2} : (!h, !s, !s) -> (!h, !s)
  %3:2 = fusion.update_scale %history, %tiny, %scale {format = f8E5M2, most_recent}
      : (!h, !s, !s) -> (!h, !s)
  return %0#0, %0#1, %1#1, %2#1, %3#1 : !h, !s, !s, !s, !s
}
