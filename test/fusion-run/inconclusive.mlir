// RUN: not fusion-run %s --device=cpu --check 2>&1 | FileCheck %s --implicit-check-not=matches

// CHECK-DAG: check: result0 is inconclusive ({{[0-9]+}} ill-conditioned values)
// CHECK-DAG: error: the check was inconclusive

// All that is left of the two exponentials is their rounding errors.
func.func @main(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %negated = arith.negf %x : tensor<4096xf32>
  %up = math.exp %x : tensor<4096xf32>
  %down = math.exp %negated : tensor<4096xf32>
  %one = arith.mulf %up, %down : tensor<4096xf32>
  %y = math.log %one : tensor<4096xf32>
  return %y : tensor<4096xf32>
}
