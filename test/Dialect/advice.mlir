// Upstream's errors for common mistakes say what to write.
// RUN: fusion-opt %s --split-input-file --verify-diagnostics
// RUN: not fusion-run %s --device=ref 2>&1 | FileCheck %s
// RUN: not fusion-translate %s --emit=cuda 2>&1 | FileCheck %s

func.func @negative_infinity() {
  // CHECK: advice.mlir:[[#@LINE+2]]:{{[0-9]+}}: error: {{.*}} as in dense<0xFF800000>
  // expected-error @below {{infinity and NaN are written as their bits}}
  %0 = arith.constant dense<-inf> : tensor<f32>
}

// -----

func.func @nan_in_a_list() {
  // expected-error @below {{0x7F80, 0xFF80 and 0x7FC0 in bf16}}
  %0 = arith.constant dense<[1.0, nan]> : tensor<2xbf16>
}

// -----

!x = tensor<?x8xf32>
func.func @dynamic_constant() {
  // expected-error @below {{a constant cannot have a '?', so write one of rank 0}}
  %0 = arith.constant dense<1.0> : !x
}

// -----

// expected-note @below {{prior use here}}
func.func @implicit_broadcast(%x: tensor<4x8xf32>, %b: tensor<8xf32>) {
  // expected-error @below {{first write 'fusion.broadcast %b like %x}}
  %0 = arith.addf %x, %b : tensor<4x8xf32>
}

// -----

// expected-note @below {{prior use here}}
func.func @signature(%x: tensor<4x8xf32>, %b: tensor<f32>) {
  // expected-error @below {{first write 'fusion.broadcast %b like %x}}
  %0 = math.powf %x, %b : (tensor<4x8xf32>, tensor<f32>) -> tensor<4x8xf32>
}

// -----

func.func @generic_form(%x: tensor<4x8xf32>, %b: tensor<1x8xf32>) {
  // expected-error @below {{first write 'fusion.broadcast %b like %x}}
  %0 = "arith.mulf"(%x, %b) : (tensor<4x8xf32>, tensor<1x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @short_condition(%x: tensor<4x8xf32>, %c: tensor<8xi1>) {
  // expected-error @below {{first write 'fusion.broadcast %b like %x}}
  %0 = arith.select %c, %x, %x : tensor<8xi1>, tensor<4x8xf32>
  return
}

// -----

// expected-note @below {{prior use here}}
func.func @another_element_is_no_broadcast(%x: tensor<8xf32>, %b: tensor<8xf16>) {
  // expected-error-re @below {{'tensor<8xf32>' vs 'tensor<8xf16>'{{$}}}}
  %0 = arith.addf %x, %b : tensor<8xf32>
}
