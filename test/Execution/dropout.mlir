// Whole Philox blocks, halves of them, and single lanes.
// RUN: %run %s --check --entry=residual_norm --shape=9x1024
// RUN: %run %s --check --entry=residual_norm --shape=9x100
// RUN: %run %s --check --entry=residual_norm --shape=9x33

!x = tensor<?x?xbf16>
!mask = tensor<?x?xi1>

func.func @residual_norm(%x: !x, %seed: tensor<2xi64>) -> (!x, !mask) {
  %y, %mask = fusion.dropout %x, %seed {p = 0.1} : (!x, tensor<2xi64>) -> (!x, !mask)
  %sum = arith.addf %x, %y : !x
  %z, %rstd = fusion.rms_norm %sum : (!x) -> (!x, tensor<?xf32>)
  return %z, %mask : !x, !mask
}

// The mask follows the elements, not the threads.
// RUN: %run %s --check --entry=rearranged --shape=40x24
func.func @rearranged(%x: !x, %seed: tensor<2xi64>) -> (!x, !x) {
  %p = arith.constant dense<0.375> : tensor<f32>
  %one = arith.constant dense<1.0> : tensor<f32>
  %y:2 = fusion.dropout %x, %seed, %p : (!x, tensor<2xi64>, tensor<f32>) -> (!x, !mask)
  %none:2 = fusion.dropout %x, %seed, %one : (!x, tensor<2xi64>, tensor<f32>) -> (!x, !mask)
  %0 = fusion.slice %y#0 axis 1 from 3 to 19 : (!x) -> !x
  return %0, %none#0 : !x, !x
}
