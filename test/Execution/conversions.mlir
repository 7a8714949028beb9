// At every rounding boundary, kernels give the reference's bits. A unit test holds those to APFloat.
// REQUIRES: fp8

!x = tensor<?xf32>

// RUN: %python %S/Inputs/boundaries.py bf16 %t.npy
// RUN: fusion-run %s --entry=bf16 --input=%t.npy --device=ref --output=%t.expected
// RUN: %run %s --entry=bf16 --input=%t.npy --output=%t.found
// RUN: cmp %t.expected %t.found
func.func @bf16(%x: !x) -> (tensor<?xbf16>, !x) {
  %y = arith.truncf %x : !x to tensor<?xbf16>
  %back = arith.extf %y : tensor<?xbf16> to !x
  return %y, %back : tensor<?xbf16>, !x
}

// RUN: %python %S/Inputs/boundaries.py f16 %t.npy
// RUN: fusion-run %s --entry=f16 --input=%t.npy --device=ref --output=%t.expected
// RUN: %run %s --entry=f16 --input=%t.npy --output=%t.found
// RUN: cmp %t.expected %t.found
func.func @f16(%x: !x) -> (tensor<?xf16>, !x) {
  %y = arith.truncf %x : !x to tensor<?xf16>
  %back = arith.extf %y : tensor<?xf16> to !x
  return %y, %back : tensor<?xf16>, !x
}

// RUN: %python %S/Inputs/boundaries.py f8E4M3FN %t.npy
// RUN: fusion-run %s --entry=f8E4M3FN --input=%t.npy --device=ref --output=%t.expected
// RUN: %run %s --entry=f8E4M3FN --input=%t.npy --output=%t.found
// RUN: cmp %t.expected %t.found
func.func @f8E4M3FN(%x: !x) -> (tensor<?xf8E4M3FN>, !x) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %y, %amax = fusion.quantize %x, %one : (!x, tensor<f32>) -> (tensor<?xf8E4M3FN>, tensor<f32>)
  %back = arith.extf %y : tensor<?xf8E4M3FN> to !x
  return %y, %back : tensor<?xf8E4M3FN>, !x
}

// RUN: %python %S/Inputs/boundaries.py f8E5M2 %t.npy
// RUN: fusion-run %s --entry=f8E5M2 --input=%t.npy --device=ref --output=%t.expected
// RUN: %run %s --entry=f8E5M2 --input=%t.npy --output=%t.found
// RUN: cmp %t.expected %t.found
func.func @f8E5M2(%x: !x) -> (tensor<?xf8E5M2>, !x) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %y, %amax = fusion.quantize %x, %one : (!x, tensor<f32>) -> (tensor<?xf8E5M2>, tensor<f32>)
  %back = arith.extf %y : tensor<?xf8E5M2> to !x
  return %y, %back : tensor<?xf8E5M2>, !x
}
