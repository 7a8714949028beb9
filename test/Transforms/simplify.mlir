// RUN: fusion-opt %s --fusion-simplify | FileCheck %s

// CHECK-LABEL: func.func @views_cancel
// CHECK-NEXT: return %arg0
func.func @views_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = fusion.transpose %x perm [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = fusion.reshape %0 : (tensor<3x2xf32>) -> tensor<6xf32>
  %2 = fusion.reshape %1 : (tensor<6xf32>) -> tensor<3x2xf32>
  %3 = fusion.transpose %2 perm [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  %4 = fusion.slice %3 axis 0 from 0 to 2 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %4 : tensor<2x3xf32>
}

// CHECK-LABEL: func.func @square_transpose_stays
// CHECK-NEXT: fusion.transpose
func.func @square_transpose_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = fusion.transpose %x perm [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// CHECK-LABEL: func.func @widening_cancels
// CHECK-NEXT: return %arg0
func.func @widening_cancels(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %0 = arith.extf %x : tensor<4xbf16> to tensor<4xf32>
  %1 = arith.extf %0 : tensor<4xf32> to tensor<4xf64>
  %2 = arith.truncf %1 : tensor<4xf64> to tensor<4xbf16>
  return %2 : tensor<4xbf16>
}

// CHECK-LABEL: func.func @roundings_stay
// CHECK-NEXT: arith.sitofp %{{.*}} to tensor<4xf32>
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: arith.extf
func.func @roundings_stay(%x: tensor<4xi32>) -> tensor<4xf32> {
  %0 = arith.sitofp %x : tensor<4xi32> to tensor<4xf32>
  %1 = arith.truncf %0 : tensor<4xf32> to tensor<4xbf16>
  %2 = arith.extf %1 : tensor<4xbf16> to tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: func.func @only_exact_inverses
// CHECK: %[[QUARTER:.*]] = arith.constant dense<2.500000e-01> : tensor<4xf32>
// CHECK: arith.mulf %arg0, %[[QUARTER]]
// CHECK: arith.divf
func.func @only_exact_inverses(%x: tensor<4xf32>) -> tensor<4xf32> {
  %scalar = arith.constant dense<4.0> : tensor<f32>
  %four = fusion.broadcast %scalar dims [] : (tensor<f32>) -> tensor<4xf32>
  %three = arith.constant dense<3.0> : tensor<4xf32>
  %0 = arith.divf %x, %four : tensor<4xf32>
  %1 = arith.divf %0, %three : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: func.func @common_subexpressions
// CHECK-NEXT: %[[EXP:.*]] = math.exp
// CHECK-NEXT: return %[[EXP]], %[[EXP]]
func.func @common_subexpressions(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = math.exp %x : tensor<4xf32>
  %1 = math.exp %x : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func.func @concat_sinks
// CHECK-DAG: %[[A:.*]] = math.absf %{{.*}} : tensor<4xf32>
// CHECK: %[[BOTH:.*]] = fusion.concat
// CHECK-NEXT: %[[PAIRS:.*]] = arith.maximumf %[[A]], %{{.*}} : tensor<4xf32>
// CHECK-NEXT: %[[MAX:.*]] = fusion.reduce max %[[PAIRS]]
// CHECK-NEXT: return %[[BOTH]], %[[MAX]]
func.func @concat_sinks(%x: tensor<4xf32>) -> (tensor<8xf32>, tensor<f32>) {
  %0 = math.sin %x : tensor<4xf32>
  %1 = math.cos %x : tensor<4xf32>
  %2 = fusion.concat %0, %1 axis 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %3 = math.absf %2 : tensor<8xf32>
  %4 = fusion.reduce max %3 axes [0] : (tensor<8xf32>) -> tensor<f32>
  return %3, %4 : tensor<8xf32>, tensor<f32>
}
