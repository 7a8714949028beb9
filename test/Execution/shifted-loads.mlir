// NVRTC 13.0 derives the address of one of the concat's loads from the other's.
// That one's offset is negative while the first is in range, and must not wrap.
// RUN: %run %s --check

func.func @main(%arg0: tensor<12x3xf32>, %arg1: tensor<12x3xf32>, %arg2: tensor<26xi1>)
    -> (tensor<3xf32>, tensor<3x26xi1>, tensor<3x78xi1>) {
  %0 = fusion.iota axis 1 : () -> (tensor<12x3xi32>)
  %1 = fusion.iota axis 1 : () -> (tensor<12x3xi32>)
  %2 = arith.cmpi sle, %0, %1 : tensor<12x3xi32>
  %3 = arith.select %2, %arg0, %arg1 : tensor<12x3xi1>, tensor<12x3xf32>
  %5 = fusion.reduce sum %3 axes [0] : (tensor<12x3xf32>) -> (tensor<3xf32>)
  %6 = fusion.iota axis 1 : () -> (tensor<3x12xi32>)
  %7 = fusion.iota axis 1 : () -> (tensor<3x12xi32>)
  %8 = arith.cmpi sle, %6, %7 : tensor<3x12xi32>
  %10 = fusion.pad %8 axis 1 low 0 high 3 interior 1 : (tensor<3x12xi1>) -> (tensor<3x26xi1>)
  %13 = fusion.broadcast %arg2 dims [1] : (tensor<26xi1>) -> (tensor<3x26xi1>)
  %14 = fusion.concat %13, %13, %10 axis 1 : (tensor<3x26xi1>, tensor<3x26xi1>, tensor<3x26xi1>) -> (tensor<3x78xi1>)
  return %5, %13, %14 : tensor<3xf32>, tensor<3x26xi1>, tensor<3x78xi1>
}
