// RUN: fusion-opt %s --fusion-specialize=shapes=3,4 --verify-diagnostics

func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{operand 1 has shape [4], but the operands before it have [3]}}
  %0 = arith.addf %a, %b : tensor<?xf32>
  return %0 : tensor<?xf32>
}
