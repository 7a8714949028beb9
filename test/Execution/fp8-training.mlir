// REQUIRES: fp8

!x = tensor<?x24xbf16>
!w = tensor<24x2x20xbf16>
!y = tensor<?x2x20xbf16>
!history = tensor<3x2xf32>
!scale = tensor<3xf32>

func.func private @current(%x: !x, %w: !w) -> !y {
  %0 = fusion.fp8_dot %x, %w contract [1] x [0] : (!x, !w) -> !y
  return %0 : !y
}

// The token count is contracted in the weight's gradient, so it is padded too.
// RUN: %run %s --check --entry=current_step --shape=37x24 --shape=37x2x20
// RUN: %run %s --check --entry=current_step --shape=0x24 --shape=0x2x20
func.func @current_step(%x: !x, %w: !w, %dy: !y) -> (!y, !x, !w) {
  %0:3 = fusion.vjp @current(%x, %w) cotangents(%dy) wrt [0, 1] : (!x, !w, !y) -> (!y, !x, !w)
  return %0#0, %0#1, %0#2 : !y, !x, !w
}

func.func private @delayed(%x: !x, %w: !w, %history: !history, %scale: !scale) -> (!x, !y) {
  %0 = fusion.fp8_dot %x, %w, %history, %scale contract [1] x [0] {most_recent}
      : (!x, !w, !history, !scale) -> !y
  return %x, %0 : !x, !y
}

// The gradient's row changes only if a cotangent reaches the dot.
// RUN: %run %s --check --entry=state | FileCheck %s
// CHECK: result0 tensor<3x2xf32> [2, 1, 4, 3, 8, 5]
// CHECK: result1 tensor<3xf32> [224, 112, 7168]
// CHECK: result2 tensor<3x2xf32> [2, 1, 4, 3, 5, 6]
// CHECK: result3 tensor<3xf32> [224, 112, 30]
func.func @state() -> (!history, !scale, !history, !scale) {
  %x = arith.constant dense<2.0> : tensor<4x24xbf16>
  %w = arith.constant dense<-4.0> : !w
  %dy = arith.constant dense<8.0> : tensor<4x2x20xbf16>
  %history = arith.constant dense<[[1.0, 9.0], [3.0, 9.0], [5.0, 6.0]]> : !history
  %scale = arith.constant dense<[10.0, 20.0, 30.0]> : !scale
  %reached:4 = fusion.vjp @delayed(%x, %w, %history, %scale) cotangents(%x, %dy) wrt [2, 3]
      : (tensor<4x24xbf16>, !w, !history, !scale, tensor<4x24xbf16>, tensor<4x2x20xbf16>)
      -> (!x, !y, !history, !scale)
  %missed:4 = fusion.vjp @delayed(%x, %w, %history, %scale) cotangents(%x) wrt [2, 3]
      : (tensor<4x24xbf16>, !w, !history, !scale, tensor<4x24xbf16>) -> (!x, !y, !history, !scale)
  return %reached#2, %reached#3, %missed#2, %missed#3 : !history, !scale, !history, !scale
}
