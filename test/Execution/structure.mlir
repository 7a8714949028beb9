// RUN: %run %s --check --entry=concat_at_a_result | FileCheck %s
// CHECK: 1 kernel
func.func @concat_at_a_result(%x: tensor<33x16xf16>) -> tensor<33x2x16xf16> {
  %0 = fusion.softmax %x : tensor<33x16xf16>
  %1 = arith.negf %0 : tensor<33x16xf16>
  %2 = fusion.concat %0, %1 axis 1 : (tensor<33x16xf16>, tensor<33x16xf16>) -> tensor<33x32xf16>
  %3 = fusion.reshape %2 : (tensor<33x32xf16>) -> tensor<33x2x16xf16>
  return %3 : tensor<33x2x16xf16>
}

// Padding is zero, not what the ops before it would make of zero.
// RUN: %run %s --check --entry=guards | FileCheck %s
func.func @guards(%x: tensor<5x7xf32>, %y: tensor<5x3xf32>) -> tensor<5xf32> {
  %0 = math.exp %x : tensor<5x7xf32>
  %1 = fusion.pad %0 axis 1 low 2 high 2 interior 2 : (tensor<5x7xf32>) -> tensor<5x23xf32>
  %2 = fusion.concat %y, %1 axis 1 : (tensor<5x3xf32>, tensor<5x23xf32>) -> tensor<5x26xf32>
  %3 = fusion.reduce sum %2 axes [1] : (tensor<5x26xf32>) -> tensor<5xf32>
  return %3 : tensor<5xf32>
}

// RUN: %run %s --check --entry=constants | FileCheck %s --check-prefix=%kind
// GPU: 1 kernel
// CPU: 4 kernels
func.func @constants(%x: tensor<4xf32>, %empty: tensor<0xf32>)
    -> (tensor<4xf32>, tensor<4xi1>, tensor<4xf32>, tensor<0xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2xi64>) {
  %table = arith.constant dense<[1.0, -0.0, 0x7F800000, 1.0e-44]> : tensor<4xf32>
  %mask = arith.constant dense<[true, false, false, true]> : tensor<4xi1>
  %0 = arith.select %mask, %table, %x : tensor<4xi1>, tensor<4xf32>
  %1 = fusion.pad %empty axis 0 low 1 high 2 : (tensor<0xf32>) -> tensor<3xf32>
  %subnormal = arith.constant dense<1.0e-44> : tensor<2xf32>
  %lowest = arith.constant dense<-9223372036854775808> : tensor<2xi64>
  return %0, %mask, %x, %empty, %1, %subnormal, %lowest
      : tensor<4xf32>, tensor<4xi1>, tensor<4xf32>, tensor<0xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2xi64>
}

!z = tensor<3x5xcomplex<f64>>

// RUN: %run %s --check --entry=complex
func.func @complex(%z: !z, %mask: tensor<3x5xi1>) -> (!z, tensor<7x3xcomplex<f64>>, tensor<3x5x2xf64>) {
  %i = arith.constant dense<(0.0, 1.0)> : !z
  %0 = arith.select %mask, %z, %i : tensor<3x5xi1>, !z
  %1 = fusion.pad %0 axis -1 low 1 high 1 : (!z) -> tensor<3x7xcomplex<f64>>
  %2 = fusion.transpose %1 perm [1, 0] : (tensor<3x7xcomplex<f64>>) -> tensor<7x3xcomplex<f64>>
  %3 = fusion.view_as_real %z : (!z) -> tensor<3x5x2xf64>
  return %z, %2, %3 : !z, tensor<7x3xcomplex<f64>>, tensor<3x5x2xf64>
}
