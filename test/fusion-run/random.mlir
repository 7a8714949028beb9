// RUN: fusion-run %s --device=ref --shape=100000 --output=%t.default | FileCheck %s
// RUN: fusion-run %s --device=ref --shape=100000 --output=%t.zero --seed=0
// RUN: fusion-run %s --device=ref --shape=100000 --output=%t.one --seed=1 | FileCheck %s
// RUN: cmp %t.default %t.zero
// RUN: not cmp %t.default %t.one

// CHECK: result0 {{.*}} min -3.{{[0-9]+}}, max 3.{{[0-9]+}}, mean {{-?0\.00[0-9]+$}}
// CHECK: result1 tensor<f32> {{0\.99|1\.00}}
// CHECK: result2 tensor<f32> 0.{{[1-6]}}
// CHECK: result3 {{.*}} min 1, max 7
// CHECK: result4 {{.*}} min 0, max 1
func.func @main(%x: tensor<?xf32>, %scale: tensor<f32>, %n: tensor<100xi8>, %b: tensor<100xi1>)
    -> (tensor<?xf32>, tensor<f32>, tensor<f32>, tensor<100xi8>, tensor<100xi1>) {
  %squares = arith.mulf %x, %x : tensor<?xf32>
  %variance = fusion.reduce mean %squares axes [0] : (tensor<?xf32>) -> tensor<f32>
  return %x, %variance, %scale, %n, %b
      : tensor<?xf32>, tensor<f32>, tensor<f32>, tensor<100xi8>, tensor<100xi1>
}
