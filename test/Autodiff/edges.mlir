// Where finite differences cannot tell: ties, kinks and f32 operands.
// RUN: fusion-run %s --device=ref | FileCheck %s
// RUN: fusion-run %s --device=sim | FileCheck %s

!v = tensor<4xf32>
!s = tensor<f32>

func.func private @f(%a: !v, %b: !v, %c: !v, %d: !v, %e: !v, %p: !s) -> (!s, !v, !v, !v, !v, !v) {
  %largest = fusion.reduce max %a axes [0] : (!v) -> !s
  %zero = arith.constant dense<0.0> : !v
  %clamped = arith.maximumf %b, %zero : !v
  %relu = fusion.activation relu %c : !v
  %size = math.absf %c : !v
  %both = arith.addf %relu, %size : !v
  %leaky = fusion.leaky_relu %d {slope = 0.25} : !v
  %held = fusion.stop_gradient %e : !v
  %square = arith.mulf %held, %e : !v
  %seed = arith.constant dense<0> : tensor<2xi64>
  %one = arith.constant dense<1.0> : !v
  %dropped:2 = fusion.dropout %one, %seed, %p : (!v, tensor<2xi64>, !s) -> (!v, tensor<4xi1>)
  return %largest, %clamped, %both, %leaky, %square, %dropped#0 : !s, !v, !v, !v, !v, !v
}

// CHECK: result0 {{.*}} [0, 0, 0.5, 0.5]
// CHECK: result1 {{.*}} [0, 0.5, 1, 1]
// CHECK: result2 {{.*}} [-1, 0, 2, 2]
// CHECK: result3 {{.*}} [0.25, 0.25, 1, 1]
// CHECK: result4 {{.*}} [-1, 0, 3, 3]
// At p = 0 all four are kept, and the slope of 1 / (1 - p) is 1.
// CHECK: result5 tensor<f32> 4
func.func @main() -> (!v, !v, !v, !v, !v, !s) {
  %x = arith.constant dense<[-1.0, 0.0, 3.0, 3.0]> : !v
  %p = arith.constant dense<0.0> : !s
  %seed = arith.constant dense<1.0> : !s
  %dy = arith.constant dense<1.0> : !v
  %0:12 = fusion.vjp @f(%x, %x, %x, %x, %x, %p) cotangents(%seed, %dy, %dy, %dy, %dy, %dy)
      wrt [0, 1, 2, 3, 4, 5]
      : (!v, !v, !v, !v, !v, !s, !s, !v, !v, !v, !v, !v)
      -> (!s, !v, !v, !v, !v, !v, !v, !v, !v, !v, !v, !s)
  return %0#6, %0#7, %0#8, %0#9, %0#10, %0#11 : !v, !v, !v, !v, !v, !s
}
