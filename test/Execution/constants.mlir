// Infinite, NaN, subnormal and negative-zero constants reach kernels bit for bit.
// RUN: fusion-run %s --device=ref --output=%t.expected
// RUN: %run %s --output=%t.found | FileCheck %s
// RUN: cmp %t.expected %t.found
// CHECK: total {{[1-9][0-9]*}} kernel

!f32 = tensor<9xf32>
!f64 = tensor<9xf64>
!bf16 = tensor<9xbf16>

func.func @main() -> (!f32, !f32, !f32, !f32, !f32, !f64, !f64, !f64, !f64, !bf16, !bf16, !bf16, !bf16) {
  %0 = arith.constant dense<0x7F800000> : !f32
  %1 = arith.constant dense<0xFF800000> : !f32
  %2 = arith.constant dense<0x7FC12345> : !f32
  %3 = arith.constant dense<0x00000001> : !f32
  %4 = arith.constant dense<0x80000000> : !f32
  %5 = arith.constant dense<0xFFF0000000000000> : !f64
  %6 = arith.constant dense<0x7FF8000000012345> : !f64
  %7 = arith.constant dense<0x0000000000000001> : !f64
  %8 = arith.constant dense<0x8000000000000000> : !f64
  %9 = arith.constant dense<0xFF80> : !bf16
  %10 = arith.constant dense<0x7FC1> : !bf16
  %11 = arith.constant dense<0x0001> : !bf16
  %12 = arith.constant dense<0x8000> : !bf16
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12
      : !f32, !f32, !f32, !f32, !f32, !f64, !f64, !f64, !f64, !bf16, !bf16, !bf16, !bf16
}
