// RUN: fusion-opt %s --fusion-decompose | FileCheck %s

// A composite works in f32 and rounds once.
// CHECK-LABEL: func.func @layer_norm
// CHECK:      %[[X:.*]] = arith.extf %arg0 : tensor<4x6xbf16> to tensor<4x6xf32>
// CHECK:      %[[SHARES:.*]] = arith.mulf %[[X]], {{.*}} {fusion.unrounded}
// CHECK:      %[[SUM:.*]] = fusion.reduce sum %[[SHARES]] axes [1] {whole}
// CHECK:      %[[MEAN:.*]] = arith.divf %[[SUM]]
// CHECK:      %[[CENTERED:.*]] = arith.subf %[[X]]
// CHECK:      %[[SHARE:.*]] = arith.mulf %[[CENTERED]],
// CHECK:      arith.mulf %[[CENTERED]], %[[SHARE]]
// CHECK:      %[[RSTD:.*]] = math.rsqrt
// CHECK-NOT:  arith.truncf
// CHECK:      %[[WIDE:.*]] = math.fma
// CHECK-NEXT: %[[Y:.*]] = arith.truncf %[[WIDE]]
// CHECK-NEXT: return %[[Y]], %[[MEAN]], %[[RSTD]]
func.func @layer_norm(%x: tensor<4x6xbf16>, %w: tensor<6xbf16>)
    -> (tensor<4x6xbf16>, tensor<4xf32>, tensor<4xf32>) {
  %0:3 = fusion.layer_norm %x, %w, %w : (tensor<4x6xbf16>, tensor<6xbf16>, tensor<6xbf16>)
      -> (tensor<4x6xbf16>, tensor<4xf32>, tensor<4xf32>)
  return %0#0, %0#1, %0#2 : tensor<4x6xbf16>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func.func @approximates_in_f32
// CHECK: fusion.approx exp2
// CHECK: fusion.approx reciprocal
func.func @approximates_in_f32(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = fusion.activation sigmoid %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @but_not_in_f64
// CHECK-NOT: fusion.approx
// CHECK: math.exp
// CHECK-NOT: fusion.approx
// CHECK: arith.divf
func.func @but_not_in_f64(%x: tensor<4xf64>) -> tensor<4xf64> {
  %0 = fusion.activation sigmoid %x : tensor<4xf64>
  return %0 : tensor<4xf64>
}

// An unused amax costs nothing.
// CHECK-LABEL: func.func @quantize
// CHECK: fusion.saturate %{{.*}} : tensor<4xf32> to tensor<4xf8E4M3FN>
// CHECK-NOT: fusion.reduce
func.func @quantize(%x: tensor<4xf16>, %scale: tensor<f32>) -> tensor<4xf8E4M3FN> {
  %0:2 = fusion.quantize %x, %scale : (tensor<4xf16>, tensor<f32>) -> (tensor<4xf8E4M3FN>, tensor<f32>)
  return %0#0 : tensor<4xf8E4M3FN>
}

// CHECK-LABEL: func.func @narrow_mean
// CHECK: fusion.reduce sum %{{.*}} axes [0, 2] : (tensor<2x3x5xf32>) -> tensor<3xf32>
// CHECK: fusion.size <10>
// CHECK: arith.divf
// CHECK: arith.truncf
func.func @narrow_mean(%x: tensor<2x3x5xf16>) -> tensor<3xf16> {
  %0 = fusion.reduce mean %x axes [-1, 0] : (tensor<2x3x5xf16>) -> tensor<3xf16>
  return %0 : tensor<3xf16>
}

// CHECK-LABEL: func.func @empty
// CHECK-NEXT: %[[LOWEST:.*]] = arith.constant dense<0xFF800000> : tensor<3xf32>
// CHECK-NEXT: return %[[LOWEST]]
func.func @empty(%x: tensor<0x3xf32>) -> tensor<3xf32> {
  %0 = math.exp %x : tensor<0x3xf32>
  %1 = fusion.reduce max %0 axes [0] : (tensor<0x3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: func.func @complex
// CHECK-NEXT: fusion.view_as_real
// CHECK-NEXT: fusion.transpose %{{.*}} perm [1, 0, 2]
// CHECK-NEXT: fusion.slice %{{.*}} axis 1 from 0 to 1 : (tensor<3x2x2xf32>) -> tensor<3x1x2xf32>
// CHECK-NEXT: fusion.view_as_complex
func.func @complex(%z: tensor<2x3xcomplex<f32>>) -> tensor<3x1xcomplex<f32>> {
  %0 = fusion.transpose %z perm [1, 0] : (tensor<2x3xcomplex<f32>>) -> tensor<3x2xcomplex<f32>>
  %1 = fusion.slice %0 axis -1 from 0 to 1 : (tensor<3x2xcomplex<f32>>) -> tensor<3x1xcomplex<f32>>
  return %1 : tensor<3x1xcomplex<f32>>
}
