// RUN: fusion-opt %s --fusion-fuse=arch=sm_80 --split-input-file --verify-diagnostics
// RUN: not fusion-opt %s --fusion-fuse=arch=sm_70 2>&1 | FileCheck %s

// CHECK: unknown architecture 'sm_70'; needs one such as sm_80

func.func @fp8_on_ampere(%q: tensor<8xf8E5M2>) -> tensor<8xf32> {
  // expected-error @below {{extf uses FP8, which needs sm_89 or later, but the target is sm_80}}
  %0 = arith.extf %q : tensor<8xf8E5M2> to tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

func.func @not_decomposed(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{is not a primitive; run --fusion-decompose first}}
  %0 = fusion.softmax %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// expected-error @below {{but needs a static shape; run --fusion-specialize first}}
func.func @not_specialized(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
