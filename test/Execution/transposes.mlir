// REQUIRES: fp8

!x = tensor<?x?xbf16>
!q = tensor<?x?xf8E4M3FN>

// Whole tiles, partial tiles, and sizes that allow no vectors.
// RUN: %run %s --check --entry=cast_transpose --shape=256x384
// RUN: %run %s --check --entry=cast_transpose --shape=144x200
// RUN: %run %s --check --entry=cast_transpose --shape=133x65
// RUN: %run %s --check --entry=cast_transpose --shape=3x1000
func.func @cast_transpose(%x: !x, %scale: tensor<f32>) -> (!q, !q, tensor<f32>, tensor<?xbf16>) {
  %q, %amax = fusion.quantize %x, %scale : (!x, tensor<f32>) -> (!q, tensor<f32>)
  %t = fusion.transpose %q perm [1, 0] : (!q) -> !q
  %sums = fusion.reduce sum %x axes [0] : (!x) -> tensor<?xbf16>
  return %q, %t, %amax, %sums : !q, !q, tensor<f32>, tensor<?xbf16>
}

// A tile on the way in, and one on the way out, around a row reduction.
// RUN: %run %s --check --entry=around_a_norm --shape=192x192 | FileCheck %s
// RUN: %run %s --check --entry=around_a_norm --shape=50x50 | FileCheck %s
// CHECK: 1 kernel
func.func @around_a_norm(%x: !x) -> !x {
  %0 = fusion.transpose %x perm [1, 0] : (!x) -> !x
  %1 = arith.addf %x, %0 : !x
  %2 = fusion.softmax %1 : !x
  %3 = fusion.transpose %2 perm [1, 0] : (!x) -> !x
  return %3 : !x
}
