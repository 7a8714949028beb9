// RUN: fusion-opt %s --fusion-autodiff | FileCheck %s --implicit-check-not=fusion.vjp --implicit-check-not=private

!x = tensor<4x8xbf16>
!w = tensor<8xbf16>
!s = tensor<4xf32>

func.func private @norm(%x: tensor<?x8xbf16>, %gamma: !w) -> tensor<?x8xbf16> {
  %0:2 = fusion.rms_norm %x, %gamma : (tensor<?x8xbf16>, !w) -> (tensor<?x8xbf16>, tensor<?xf32>)
  return %0#0 : tensor<?x8xbf16>
}

func.func private @block(%x: tensor<?x8xbf16>, %gamma: !w) -> tensor<?x8xbf16> {
  %0 = call @norm(%x, %gamma) : (tensor<?x8xbf16>, !w) -> tensor<?x8xbf16>
  %1 = fusion.activation gelu %0 : tensor<?x8xbf16>
  %2 = arith.addf %x, %1 : tensor<?x8xbf16>
  return %2 : tensor<?x8xbf16>
}

// CHECK-LABEL: func.func @residual_block
// CHECK-NEXT: %[[N:.*]], %[[RSTD:.*]] = fusion.rms_norm %arg0, %arg1
// CHECK-NEXT: %[[A:.*]] = fusion.activation gelu %[[N]]
// CHECK-NEXT: %[[Y:.*]] = arith.addf %arg0, %[[A]]
// CHECK-NEXT: %[[DN:.*]] = fusion.activation_backward gelu %arg2, %[[N]]
// CHECK-NEXT: %[[DX:.*]], %[[DGAMMA:.*]] = fusion.rms_norm_backward %[[DN]], %arg0, %[[RSTD]], %arg1
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %arg2, %[[DX]]
// CHECK-NEXT: return %[[Y]], %[[SUM]], %[[DGAMMA]]
func.func @residual_block(%x: !x, %gamma: !w, %dy: !x) -> (!x, !x, !w) {
  %0:3 = fusion.vjp @block(%x, %gamma) cotangents(%dy) wrt [0, 1] : (!x, !w, !x) -> (!x, !x, !w)
  return %0#0, %0#1, %0#2 : !x, !x, !w
}

func.func private @product(%a: tensor<f32>, %b: tensor<f32>, %unused: !s) -> tensor<f32> {
  %0 = arith.mulf %a, %b : tensor<f32>
  return %0 : tensor<f32>
}

// One value may be two arguments, of which only one is differentiated.
// CHECK-LABEL: func.func @partial_derivative
// CHECK-NEXT: %[[ONE:.*]] = arith.constant dense<1.000000e+00>
// CHECK-NEXT: %[[DA:.*]] = arith.mulf %[[ONE]], %arg0
// CHECK-NEXT: %[[ZEROS:.*]] = arith.constant dense<0.000000e+00> : tensor<4xf32>
// CHECK-NEXT: return %[[DA]], %[[ZEROS]]
func.func @partial_derivative(%x: tensor<f32>, %unused: !s) -> (tensor<f32>, !s) {
  %0:3 = fusion.vjp @product(%x, %x, %unused) wrt [0, 2]
      : (tensor<f32>, tensor<f32>, !s) -> (tensor<f32>, tensor<f32>, !s)
  return %0#1, %0#2 : tensor<f32>, !s
}

func.func private @casts(%x: !x, %scale: tensor<f32>) -> (tensor<4x8xf32>, tensor<4x8xf8E5M2>) {
  %0 = arith.extf %x : !x to tensor<4x8xf32>
  %1:2 = fusion.quantize %x, %scale : (!x, tensor<f32>) -> (tensor<4x8xf8E5M2>, tensor<f32>)
  return %0, %1#0 : tensor<4x8xf32>, tensor<4x8xf8E5M2>
}

// An op without a rule is fine where no cotangent reaches it.
// CHECK-LABEL: func.func @casts_back
// CHECK-NEXT: %[[DX:.*]] = arith.truncf %arg2 : tensor<4x8xf32> to tensor<4x8xbf16>
// CHECK-NEXT: return %[[DX]]
func.func @casts_back(%x: !x, %scale: tensor<f32>, %dy: tensor<4x8xf32>) -> !x {
  %0:3 = fusion.vjp @casts(%x, %scale) cotangents(%dy) wrt [0]
      : (!x, tensor<f32>, tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4x8xf8E5M2>, !x)
  return %0#2 : !x
}
