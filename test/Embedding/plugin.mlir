// The stock mlir-opt gives what fusion-opt gives, gradient rules included.
// RUN: fusion-opt %s --fusion-compile=shapes=8x64 -o %t.expected
// RUN: %mlir-opt %s --load-dialect-plugin=%build/lib/FusionPlugin.so \
// RUN:   --pass-pipeline='builtin.module(fusion-compile{shapes=8x64})' -o %t.found
// RUN: diff %t.expected %t.found
// RUN: FileCheck %s < %t.found
// CHECK: fusion.kernel

!x = tensor<?x64xf32>

func.func private @f(%x: !x) -> !x {
  %t = math.tanh %x : !x
  %y = fusion.softmax %t : !x
  return %y : !x
}

func.func @main(%x: !x) -> !x {
  %y, %dx = fusion.vjp @f(%x) cotangents(%x) wrt [0] : (!x, !x) -> (!x, !x)
  return %dx : !x
}
