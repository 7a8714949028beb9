// These values are worked out by hand, and hold on every device.
// RUN: fusion-run %s --device=ref | FileCheck %s
// RUN: %run %s | FileCheck %s

!v = tensor<4xf32>
!i = tensor<5xi32>
!u = tensor<5xf32>

func.func private @overwrite(%x: !v, %u: !u, %i: !i) -> !v {
  %y = fusion.scatter set %x, %i, %u axis 0 : (!v, !i, !u) -> !v
  return %y : !v
}

func.func private @multiply(%x: !v) -> tensor<f32> {
  %y = fusion.reduce prod %x axes [0] : (!v) -> tensor<f32>
  return %y : tensor<f32>
}

func.func @main() -> (!u, !v, !v, !v, !u, !v, !v, tensor<i32>, tensor<i64>, !v) {
  %x = arith.constant dense<[3.0, 7.0, 0.0, 7.0]> : !v
  %i = arith.constant dense<[1, -1, 3, 1, 4]> : !i
  %u = arith.constant dense<[10.0, 20.0, 30.0, 40.0, 50.0]> : !u
  // CHECK: result0 {{.*}} [7, nan, 7, 7, nan]
  %taken = fusion.gather %x, %i axis 0 : (!v, !i) -> !u
  // CHECK: result1 {{.*}} [3, 57, 0, 37]
  %added = fusion.scatter add %x, %i, %u axis 0 : (!v, !i, !u) -> !v
  // CHECK: result2 {{.*}} [3, 40, 0, 30]
  // CHECK: result3 {{.*}} [3, 0, 0, 0]
  // CHECK: result4 {{.*}} [0, 0, 37, 57, 0]
  %set:3 = fusion.vjp @overwrite(%x, %u, %i) cotangents(%added) wrt [0, 1]
      : (!v, !u, !i, !v) -> (!v, !v, !u)
  // CHECK: result5 {{.*}} [3, 10, 10, 17]
  %sums = fusion.cumsum %x axis 0 : !v
  // CHECK: result6 {{.*}} [7, 0, 7, 3]
  %reversed = fusion.reverse %x axis 0 : !v
  // CHECK: result7 tensor<i32> 1
  %largest = fusion.argmax %x axis 0 : (!v) -> tensor<i32>
  // CHECK: result8 tensor<i64> 1
  %first_nan = fusion.argmin %taken axis 0 : (!u) -> tensor<i64>
  // CHECK: result9 {{.*}} [0, 0, 147, 0]
  %product:2 = fusion.vjp @multiply(%x) wrt [0] : (!v) -> (tensor<f32>, !v)
  return %taken, %added, %set#0, %set#1, %set#2, %sums, %reversed, %largest, %first_nan, %product#1
      : !u, !v, !v, !v, !u, !v, !v, tensor<i32>, tensor<i64>, !v
}
