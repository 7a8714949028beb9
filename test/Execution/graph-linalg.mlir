// REQUIRES: lapack
// UNSUPPORTED: cpu
// RUN: %run %s --entry=solve --output=%t.steps
// RUN: %run %s --entry=solve --output=%t.graph --graph
// RUN: cmp %t.steps %t.graph
func.func @solve(%a: tensor<3x4x4xf32>, %b: tensor<3x4x2xf32>) -> tensor<3x4x2xf32> {
  %x = fusion.triangular_solve %a, %b {left_side, lower}
      : (tensor<3x4x4xf32>, tensor<3x4x2xf32>) -> tensor<3x4x2xf32>
  return %x : tensor<3x4x2xf32>
}

// RUN: not %run %s --entry=factor --graph 2>&1 | FileCheck %s
// CHECK: error: step {{[0-9]+}} ({{.*}}potrf{{.*}}) cannot be captured in a CUDA graph
func.func @factor(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %l, %info = fusion.cholesky %a {lower} : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<i32>)
  return %l : tensor<4x4xf32>
}
