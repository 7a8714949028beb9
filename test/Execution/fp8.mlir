// REQUIRES: fp8

!f64 = tensor<203xf64>
!f32 = tensor<203xf32>
!f16 = tensor<203xf16>
!bf16 = tensor<203xbf16>
!e4m3 = tensor<203xf8E4M3FN>
!e5m2 = tensor<203xf8E5M2>

// Unlike quantize, upstream's casts overflow to NaN or infinity.
// RUN: %run %s --check
func.func @main(%x: !f32, %d: !f64, %h: !bf16, %s: tensor<f32>)
    -> (!f32, !f32, !f32, !e4m3, !e5m2, !e4m3, !e5m2, !bf16, !f64, !f16) {
  %0 = math.exp %x : !f32
  %1 = arith.constant dense<20000.0> : !f32
  %2 = arith.mulf %x, %1 : !f32
  %3 = arith.truncf %2 : !f32 to !e4m3
  %4 = arith.truncf %2 : !f32 to !e5m2
  %5 = arith.truncf %d : !f64 to !e4m3
  %6 = arith.truncf %h : !bf16 to !e5m2
  %7 = arith.extf %5 : !e4m3 to !bf16
  %8 = arith.extf %4 : !e5m2 to !f64
  %9 = fusion.dequantize %5, %s : (!e4m3, tensor<f32>) -> !f16
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9
      : !f32, !f32, !f32, !e4m3, !e5m2, !e4m3, !e5m2, !bf16, !f64, !f16
}
