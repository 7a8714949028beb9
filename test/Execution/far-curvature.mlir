// Far from zero, an activation is a straight line, however huge its input.
// DEFINE: %{kind} = gelu
// DEFINE: %{check} = sed 's/KIND/%{kind}/' %s > %t.mlir && %run %t.mlir | FileCheck %s
// RUN: %{check}
// REDEFINE: %{kind} = gelu_tanh
// RUN: %{check}
// REDEFINE: %{kind} = quick_gelu
// RUN: %{check}
// REDEFINE: %{kind} = silu
// RUN: %{check}

!x = tensor<6xf32>
!pair = tensor<2x6xf32>

func.func private @plain(%x: !x) -> !x {
  %y = fusion.activation KIND %x : !x
  return %y : !x
}

func.func private @gated(%x: !x) -> !x {
  %gate = fusion.reshape %x : (!x) -> tensor<1x6xf32>
  %linear = arith.constant dense<0.5> : tensor<1x6xf32>
  %pair = fusion.concat %gate, %linear axis 0 : (tensor<1x6xf32>, tensor<1x6xf32>) -> !pair
  %y = fusion.gated_activation KIND %pair : (!pair) -> !x
  return %y : !x
}

func.func private @slopes(%x: !x) -> !x {
  %dy = arith.constant dense<1024.0> : !x
  %0:2 = fusion.vjp @plain(%x) cotangents(%dy) wrt [0] : (!x, !x) -> (!x, !x)
  %1:2 = fusion.vjp @gated(%x) cotangents(%dy) wrt [0] : (!x, !x) -> (!x, !x)
  %sum = arith.addf %0#1, %1#1 : !x
  return %sum : !x
}

// CHECK: result0 {{.*}} [1536, 0, 1536, 0, 1536, 0]
// CHECK: result1 {{.*}} [0, 0, 0, 0, 0, 0]
func.func @main() -> (!x, !x) {
  %x = arith.constant dense<[900.0, -900.0, 1.0e20, -1.0e20, 3.0e38, -3.0e38]> : !x
  %one = arith.constant dense<1.0> : !x
  %0:2 = fusion.vjp @slopes(%x) cotangents(%one) wrt [0] : (!x, !x) -> (!x, !x)
  %size = math.absf %0#1 : !x
  return %0#0, %size : !x, !x
}
