// ui8 and i16, at the edges of their ranges.

!u = tensor<6xui8>
!b = tensor<6xi8>

// RUN: %run %s --entry=unsigned --check | FileCheck %s --check-prefix=UNSIGNED
// UNSIGNED: result0 tensor<6xf32> [0, 1, 127, 128, 200, 255]
// UNSIGNED: result1 tensor<6xui8> [0, 1, 190, 192, 255, 255]
// UNSIGNED: result2 tensor<8xui8> [0, 250, 250, 250, 128, 200, 255, 0]
// UNSIGNED: result3 tensor<6xui8> [0, 1, 127, 128, 200, 255]
// UNSIGNED: result4 tensor<0xui8> []
func.func @unsigned() -> (tensor<6xf32>, !u, tensor<8xui8>, !u, tensor<0xui8>) {
  %x = arith.constant dense<[0, 1, 127, 128, 200, 255]> : !u
  %bits = fusion.reinterpret %x : (!u) -> !b
  %wide = arith.uitofp %bits : !b to tensor<6xf32>
  %gain = arith.constant dense<1.5> : tensor<6xf32>
  %brighter = arith.mulf %wide, %gain : tensor<6xf32>
  %clipped = arith.fptoui %brighter : tensor<6xf32> to !b
  %y = fusion.reinterpret %clipped : (!b) -> !u

  %zero = arith.constant dense<0> : !b
  %is_high = arith.cmpi slt, %bits, %zero : !b
  %fill = arith.constant dense<250> : !u
  %chosen = arith.select %is_high, %x, %fill : tensor<6xi1>, !u
  %padded = fusion.pad %chosen axis 0 low 1 high 1 : (!u) -> tensor<8xui8>
  %nothing = arith.constant dense<> : tensor<0xi8>
  %empty = fusion.reinterpret %nothing : (tensor<0xi8>) -> tensor<0xui8>
  return %wide, %y, %padded, %x, %empty : tensor<6xf32>, !u, tensor<8xui8>, !u, tensor<0xui8>
}

!s = tensor<6xi16>
!f = tensor<6xf32>

// RUN: %run %s --entry=short --check | FileCheck %s --check-prefix=SHORT
// SHORT: result0 tensor<6xi16> [0, -600, -2, 0, 600, -2]
// SHORT: result1 tensor<6xf32> [32768, 65236, 65535, 0, 300, 32767]
// SHORT: result2 tensor<6xi16> [-32768, -900, -3, 0, 900, 32767]
// SHORT: result3 tensor<6xi16> [0, 0, 0, 0, 900, -1]
// SHORT: result4 tensor<6xi16> [109, 217, 218, 0, 1, 109]
// SHORT: result5 tensor<i16> -32768
// SHORT: result6 tensor<6xbf16> [-32768, -300, -1, 0, 300, 32768]
func.func @short() -> (!s, !f, !s, !s, !s, tensor<i16>, tensor<6xbf16>) {
  %x = arith.constant dense<[-32768, -300, -1, 0, 300, 32767]> : !s
  %wrapped = arith.addi %x, %x : !s
  %unsigned = arith.uitofp %x : !s to !f
  %signed = arith.sitofp %x : !s to !f
  %three = arith.constant dense<3.0> : !f
  %large = arith.mulf %signed, %three : !f
  %saturated = arith.fptosi %large : !f to !s
  %positive = arith.fptoui %large : !f to !s
  %divisor = arith.constant dense<300> : !s
  %quotient = arith.divui %x, %divisor : !s
  %least = fusion.reduce min %x axes [0] : (!s) -> tensor<i16>
  %rounded = arith.sitofp %x : !s to tensor<6xbf16>
  return %wrapped, %unsigned, %saturated, %positive, %quotient, %least, %rounded
      : !s, !f, !s, !s, !s, tensor<i16>, tensor<6xbf16>
}

!image = tensor<?x?xui8>
!samples = tensor<?x?xi16>

// Whole and partial vectors, transposing tiles, a donation, and the way through a file.
// RUN: %run %s --entry=moves --shape=128x128 --shape=128x128 --check
// RUN: %run %s --entry=moves --shape=67x67 --shape=67x67 --check --output=%t.safetensors
// RUN: %run %s --entry=moves --input=%t.safetensors:result0 --input=%t.safetensors:result1 --check
func.func @moves(%image: !image {fusion.donate = 0}, %samples: !samples)
    -> (!image, !samples, !image, tensor<?xi16>) {
  %turned = fusion.transpose %image perm [1, 0] : (!image) -> !image
  %other = fusion.transpose %samples perm [1, 0] : (!samples) -> !samples
  %bits = fusion.reinterpret %turned : (!image) -> tensor<?x?xi8>
  %wide = arith.extui %bits : tensor<?x?xi8> to !samples
  %factor = fusion.iota like %samples axis 1 : (!samples) -> !samples
  %product = arith.muli %other, %factor : !samples
  %mixed = arith.shli %product, %wide : !samples
  %low = arith.trunci %mixed : !samples to tensor<?x?xi8>
  %bytes = fusion.reinterpret %low : (tensor<?x?xi8>) -> !image
  %sums = fusion.reduce sum %mixed axes [0] : (!samples) -> tensor<?xi16>
  return %bytes, %mixed, %turned, %sums : !image, !samples, !image, tensor<?xi16>
}

// A package keeps both types.
// RUN: fusion-translate %s --entry=moves --shape=67x67 --shape=67x67 --emit=package --arch=native -o %t.pkg
// RUN: fusion-run %t.pkg --output=%t.packaged
// RUN: cmp %t.safetensors %t.packaged

func.func private @weigh(%w: !f, %pixels: !u) -> !f {
  %bits = fusion.reinterpret %pixels : (!u) -> !b
  %x = arith.uitofp %bits : !b to !f
  %y = arith.mulf %w, %x : !f
  return %y : !f
}

// RUN: %run %s --entry=gradient --check | FileCheck %s --check-prefix=GRADIENT
// GRADIENT: result1 tensor<6xf32> [0, 2, 254, 256, 400, 510]
func.func @gradient(%w: !f) -> (!f, !f) {
  %pixels = arith.constant dense<[0, 1, 127, 128, 200, 255]> : !u
  %dy = arith.constant dense<2.0> : !f
  %y, %dw = fusion.vjp @weigh(%w, %pixels) cotangents(%dy) wrt [0] : (!f, !u, !f) -> (!f, !f)
  return %y, %dw : !f, !f
}
