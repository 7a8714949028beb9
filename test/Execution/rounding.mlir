// Fusion moves no rounding. Each result here would change if it did.
// RUN: %run %s --entry=products --check | FileCheck %s --check-prefix=PRODUCTS
// RUN: %run %s --entry=chains --check | FileCheck %s --check-prefix=CHAINS
// RUN: %run %s --entry=once --check | FileCheck %s --check-prefix=ONCE
// RUN: %run %s --entry=between --check | FileCheck %s --check-prefix=BETWEEN

// Constants whose elements differ are read from memory, so no compiler folds them.
!d = tensor<2xf64>
!f = tensor<2xf32>
!h = tensor<2xf16>
!b = tensor<2xbf16>

// (1 + e)^2 rounds to 1 + 2e. A fused multiply-add would leave e^2.
// PRODUCTS-COUNT-4: tensor<2x{{.*}}> [0, 0]
// PRODUCTS-NEXT: tensor<f32> 0{{$}}
func.func @products() -> (!d, !f, !h, !b, tensor<f32>) {
  %d = arith.constant dense<[0x3FF0000000400000, 0xBFF0000000400000]> : !d
  %d2 = arith.constant dense<0x3FF0000000800000> : !d
  %dd = arith.mulf %d, %d : !d
  %0 = arith.subf %dd, %d2 : !d
  %f = arith.constant dense<[0x3F800400, 0xBF800400]> : !f
  %f2 = arith.constant dense<0x3F800800> : !f
  %ff = arith.mulf %f, %f : !f
  %1 = arith.subf %ff, %f2 : !f
  %h = arith.constant dense<[0x3C04, 0xBC04]> : !h
  %h2 = arith.constant dense<0x3C08> : !h
  %hh = arith.mulf %h, %h : !h
  %2 = arith.subf %hh, %h2 : !h
  %b = arith.constant dense<[0x3F82, 0xBF82]> : !b
  %b2 = arith.constant dense<0x3F84> : !b
  %bb = arith.mulf %b, %b : !b
  %3 = arith.subf %bb, %b2 : !b
  // Nor does a product join the sum that it feeds.
  %size = math.absf %f : !f
  %opposite = arith.mulf %f, %size : !f
  %4 = fusion.reduce sum %opposite axes [0] : (!f) -> tensor<f32>
  return %0, %1, %2, %3, %4 : !d, !f, !h, !b, tensor<f32>
}

// CHAINS: result0 tensor<2xbf16> [256, 512]
// CHAINS-NEXT: result1 tensor<2xf32> [256, 260]
// CHAINS-NEXT: result2 tensor<2xi32> [1073741824, 3]
func.func @chains() -> (!b, !f, tensor<2xi32>) {
  %x = arith.constant dense<[256.0, 512.0]> : !b
  %one = arith.constant dense<1.0> : !b
  %sum = arith.addf %x, %one : !b
  %0 = arith.addf %sum, %one : !b
  %wide = arith.constant dense<[257.0, 259.0]> : !f
  %narrow = arith.truncf %wide : !f to !b
  %1 = arith.extf %narrow : !b to !f
  // 2^30 + 2^22 + 1 becomes a tie in f32, and then rounds down.
  %n = arith.constant dense<[1077936129, 3]> : tensor<2xi32>
  %single = arith.sitofp %n : tensor<2xi32> to !f
  %twice = arith.truncf %single : !f to !b
  %2 = arith.fptosi %twice : !b to tensor<2xi32>
  return %0, %1, %2 : !b, !f, tensor<2xi32>
}

// Sums in bf16 would stall at 256.
// ONCE: result0 tensor<2xbf16> [1000, 2000]
// ONCE-NEXT: result1 tensor<2xbf16> [1000, 4000]
func.func @once() -> (!b, !b) {
  %x = arith.constant dense<[1.0, 2.0]> : !b
  %rows = fusion.broadcast %x dims [0] : (!b) -> tensor<2x1000xbf16>
  %0 = fusion.reduce sum %rows axes [1] : (tensor<2x1000xbf16>) -> !b
  %1 = fusion.dot %rows, %rows batch [0] x [0] contract [1] x [1]
      : (tensor<2x1000xbf16>, tensor<2x1000xbf16>) -> !b
  return %0, %1 : !b, !b
}

// A composite's result is rounded although it never leaves the kernel: bf16's
// nearest to sigmoid(1) is 187/256, and to sigmoid(2) it is 225/256.
// BETWEEN: total 1 kernel
// BETWEEN: result0 tensor<2xf32> [187, 225]
func.func @between() -> !f {
  %x = arith.constant dense<[1.0, 2.0]> : !b
  %y = fusion.activation sigmoid %x : !b
  %wide = arith.extf %y : !b to !f
  %scale = arith.constant dense<256.0> : !f
  %0 = arith.mulf %wide, %scale : !f
  return %0 : !f
}
