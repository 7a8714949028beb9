// Gradients pass between the two 16-bit types, which upstream has no cast for.
// RUN: %run %s --check | FileCheck %s
// CHECK: result0 tensor<2x2xf16> [3, 3, 0.5, 0.5]

func.func private @total(%x: tensor<2x2xf16>) -> tensor<2xbf16> {
  %0 = fusion.reduce sum %x axes [1] : (tensor<2x2xf16>) -> tensor<2xbf16>
  return %0 : tensor<2xbf16>
}

func.func @main(%x: tensor<2x2xf16>) -> tensor<2x2xf16> {
  %dy = arith.constant dense<[3.0, 0.5]> : tensor<2xbf16>
  %0:2 = fusion.vjp @total(%x) cotangents(%dy) wrt [0]
      : (tensor<2x2xf16>, tensor<2xbf16>) -> (tensor<2xbf16>, tensor<2x2xf16>)
  return %0#1 : tensor<2x2xf16>
}
