// RUN: %run %s --entry=nan --check | FileCheck %s --check-prefix=NAN
// RUN: %run %s --entry=subnormals --check | FileCheck %s --check-prefix=SUBNORMALS
// REQUIRES: fp8

!x = tensor<3x70001xf32>
!i = tensor<3x70001xi32>
!r = tensor<3xf32>
!s = tensor<f32>

// One NaN, in the middle row, reaches whatever depends on it and nothing else.
// NAN: result0 tensor<3xf32> [70000, nan, 70000]
// NAN-NEXT: result1 tensor<3xf32> [0, nan, 0]
// NAN-NEXT: result2 tensor<f32> nan{{$}}
// NAN-NEXT: result3 tensor<3xf32> [448, nan, 448]
// NAN-NEXT: result4 tensor<f32> nan{{$}}
func.func @nan() -> (!r, !r, !s, !r, !s) {
  %row = fusion.iota axis 0 : () -> !i
  %column = fusion.iota axis 1 : () -> !i
  %product = arith.muli %row, %column : !i
  %place = arith.constant dense<40001> : !i
  %is_there = arith.cmpi eq, %product, %place : !i
  %nan = arith.constant dense<0x7FC00000> : !x
  %ramp = arith.sitofp %column : !i to !x
  %x = arith.select %is_there, %nan, %ramp : tensor<3x70001xi1>, !x

  %relu = fusion.activation relu %x : !x
  %0 = fusion.reduce max %relu axes [1] : (!x) -> !r
  %1 = fusion.reduce min %x axes [1] : (!x) -> !r
  %2 = fusion.reduce max %x axes [0, 1] : (!x) -> !s
  %one = arith.constant dense<1.0> : !s
  %q, %amax = fusion.quantize %x, %one : (!x, !s) -> (tensor<3x70001xf8E4M3FN>, !s)
  %back = fusion.dequantize %q, %one : (tensor<3x70001xf8E4M3FN>, !s) -> !x
  %3 = fusion.reduce max %back axes [1] : (!x) -> !r
  return %0, %1, %2, %3, %amax : !r, !r, !s, !r, !s
}

!f = tensor<2xf32>
!d = tensor<2xf64>
!h = tensor<2xf16>
!b = tensor<2xbf16>
!bits = tensor<2xi32>

// The results are bits, which for a subnormal f32 count units of 2^-149.
// SUBNORMALS: result0 tensor<2xi32> [12, 20]
// SUBNORMALS-NEXT: result1 tensor<2xi32> [3, 5]
// SUBNORMALS-NEXT: result2 tensor<2xi32> [2, 3]
// SUBNORMALS-NEXT: result3 tensor<2xi32> [6, 10]
// SUBNORMALS-NEXT: result4 tensor<2xi32> [131072, 262144]
// SUBNORMALS-NEXT: result5 tensor<2xf32> [2, 4]
// SUBNORMALS-NEXT: result6 tensor<i32> 16{{$}}
func.func @subnormals() -> (!bits, !bits, !bits, !bits, !bits, !f, tensor<i32>) {
  %x = arith.constant dense<[0x00000006, 0x0000000A]> : !f
  %half = arith.constant dense<0.5> : !f
  %three = arith.constant dense<3.0> : !f
  %sum = arith.addf %x, %x : !f
  %0 = arith.bitcast %sum : !f to !bits
  %product = arith.mulf %x, %half : !f
  %1 = arith.bitcast %product : !f to !bits
  %quotient = arith.divf %x, %three : !f
  %2 = arith.bitcast %quotient : !f to !bits
  %double = arith.extf %x : !f to !d
  %largest = fusion.activation relu %double : !d
  %single = arith.truncf %largest : !d to !f
  %3 = arith.bitcast %single : !f to !bits

  %b = arith.constant dense<[0x0001, 0x0002]> : !b
  %b_sum = arith.addf %b, %b : !b
  %b_wide = arith.extf %b_sum : !b to !f
  %4 = arith.bitcast %b_wide : !f to !bits
  %h = arith.constant dense<[0x0001, 0x0002]> : !h
  %h_sum = arith.addf %h, %h : !h
  %h_wide = arith.extf %h_sum : !h to !f
  %units = arith.constant dense<16777216.0> : !f
  %5 = arith.mulf %h_wide, %units : !f

  %total = fusion.reduce sum %x axes [0] : (!f) -> !s
  %6 = arith.bitcast %total : !s to tensor<i32>
  return %0, %1, %2, %3, %4, %5, %6 : !bits, !bits, !bits, !bits, !bits, !f, tensor<i32>
}
