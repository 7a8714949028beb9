// RUN: fusion-opt %s | fusion-opt | FileCheck %s
// RUN: fusion-opt %s --mlir-print-op-generic | fusion-opt | FileCheck %s
// RUN: fusion-opt %s --emit-bytecode | fusion-opt | FileCheck %s

!m = tensor<?x8xf32>
!v = tensor<8xf32>
!s = tensor<?xf32>

// CHECK-LABEL: func.func @structure
func.func @structure(%x: !m, %v: !v, %z: tensor<4xcomplex<f64>>) {
  // CHECK: fusion.broadcast %{{.*}} dims [1] : (tensor<8xf32>) -> tensor<2x8xf32>
  %0 = fusion.broadcast %v dims [1] : (!v) -> tensor<2x8xf32>
  // CHECK: fusion.broadcast %{{.*}} like %{{.*}} dims [1]
  %1 = fusion.broadcast %v like %x dims [1] : (!v, !m) -> !m
  // CHECK: fusion.reshape %{{.*}} : (tensor<?x8xf32>) -> tensor<?xf32>
  %2 = fusion.reshape %x : (!m) -> !s
  // CHECK: fusion.reshape %{{.*}} like %{{.*}} :
  %3 = fusion.reshape %2 like %x : (!s, !m) -> !m
  // CHECK: fusion.transpose %{{.*}} perm [1, 0]
  %4 = fusion.transpose %x perm [1, 0] : (!m) -> tensor<8x?xf32>
  // CHECK: fusion.slice %{{.*}} axis 0 from 1 to 8 step 3 :
  %5 = fusion.slice %v axis 0 from 1 to 8 step 3 : (!v) -> tensor<3xf32>
  // CHECK: fusion.slice %{{.*}} axis -1 from 0 to 2 :
  %6 = fusion.slice %v axis -1 from 0 to 2 : (!v) -> tensor<2xf32>
  // CHECK: fusion.pad %{{.*}} axis 0 low 1 high 2 interior 1 :
  %7 = fusion.pad %v axis 0 low 1 high 2 interior 1 : (!v) -> tensor<18xf32>
  // CHECK: fusion.concat %{{.*}}, %{{.*}} axis 0
  %8 = fusion.concat %v, %2 axis 0 : (!v, !s) -> !s
  // CHECK: fusion.iota axis 0 : () -> tensor<8xi32>
  %9 = fusion.iota axis 0 : () -> tensor<8xi32>
  // CHECK: fusion.iota like %{{.*}} axis 1
  %10 = fusion.iota like %x axis 1 : (!m) -> !m
  // CHECK: fusion.reduce mean %{{.*}} axes [1]
  %11 = fusion.reduce mean %x axes [1] : (!m) -> !s
  // CHECK: fusion.view_as_real
  %12 = fusion.view_as_real %z : (tensor<4xcomplex<f64>>) -> tensor<4x2xf64>
  // CHECK: fusion.view_as_complex
  %13 = fusion.view_as_complex %12 : (tensor<4x2xf64>) -> tensor<4xcomplex<f64>>
  return
}

// CHECK-LABEL: func.func @composites
// CHECK-SAME: {fusion.donate = 0 : i64}
func.func @composites(%x: !m {fusion.donate = 0}, %v: !v, %pairs: tensor<?x2x8xf32>,
                      %seed: tensor<2xi64>, %scalar: tensor<f32>) -> !m {
  // CHECK: fusion.layer_norm %{{[^ ]*}} :
  %0:3 = fusion.layer_norm %x : (!m) -> (!m, !s, !s)
  // CHECK: fusion.layer_norm %{{.*}}, %{{.*}}, %{{.*}} {axis = 1 : i64, epsilon = 1.000000e-02 : f64, zero_centered_gamma}
  %1:3 = fusion.layer_norm %x, %v, %v {axis = 1, epsilon = 0.01, zero_centered_gamma}
      : (!m, !v, !v) -> (!m, !s, !s)
  // CHECK: fusion.rms_norm %{{.*}}, %{{.*}} :
  %2:2 = fusion.rms_norm %x, %v : (!m, !v) -> (!m, !s)
  // CHECK: fusion.softmax %{{.*}} {axis = 0 : i64} : tensor<?x8xf32>
  %3 = fusion.softmax %x {axis = 0} : !m
  // CHECK: fusion.log_softmax
  %4 = fusion.log_softmax %x : !m
  // CHECK: fusion.activation quick_gelu
  %5 = fusion.activation quick_gelu %x : !m
  // CHECK: fusion.gated_activation silu
  %6 = fusion.gated_activation silu %pairs : (tensor<?x2x8xf32>) -> !m
  // CHECK: fusion.leaky_relu %{{.*}} {slope = 2.500000e-01 : f32}
  %7 = fusion.leaky_relu %x {slope = 0.25 : f32} : !m
  // CHECK: fusion.softplus %{{.*}} {beta = 2.000000e+00 : f64}
  %8 = fusion.softplus %x {beta = 2.0} : !m
  // CHECK: fusion.sign
  %9 = fusion.sign %x : !m
  // CHECK: fusion.lstm_cell
  %10:2 = fusion.lstm_cell %x, %x, %x, %x, %x : (!m, !m, !m, !m, !m) -> (!m, !m)
  // CHECK: fusion.dropout %{{.*}}, %{{.*}} {p = 1.000000e-01 : f64}
  %11:2 = fusion.dropout %x, %seed {p = 0.1} : (!m, tensor<2xi64>) -> (!m, tensor<?x8xi1>)
  // CHECK: fusion.dropout %{{.*}}, %{{.*}}, %{{.*}} :
  %12:2 = fusion.dropout %x, %seed, %scalar
      : (!m, tensor<2xi64>, tensor<f32>) -> (!m, tensor<?x8xi1>)
  // CHECK: fusion.quantize
  %13:2 = fusion.quantize %x, %scalar : (!m, tensor<f32>) -> (tensor<?x8xf8E5M2>, tensor<f32>)
  // CHECK: fusion.dequantize
  %14 = fusion.dequantize %13#0, %scalar : (tensor<?x8xf8E5M2>, tensor<f32>) -> !m
  // CHECK: fusion.stop_gradient
  %15 = fusion.stop_gradient %x : !m
  return %15 : !m
}
