// In one block, across blocks, and along rows too long for one block.
// RUN: %run %s --check --shape=6x35x20
// RUN: %run %s --check --shape=700x9x33
// RUN: %run %s --check --shape=1x3x270000
// RUN: %run %s --check --shape=4x0x2

!x = tensor<?x?x?xf32>
!two = tensor<?x?xf32>

func.func @main(%x: !x) -> (!two, !two, tensor<?xf32>, tensor<?x?xf64>, tensor<f32>, tensor<?xi1>) {
  %0 = fusion.reduce sum %x axes [2] : (!x) -> !two
  %1 = fusion.reduce mean %x axes [0] : (!x) -> !two
  %2 = fusion.reduce max %x axes [0, 2] : (!x) -> tensor<?xf32>
  %3 = fusion.reduce sum %x axes [-2] : (!x) -> tensor<?x?xf64>
  %4 = fusion.reduce min %x axes [0, 1, 2] : (!x) -> tensor<f32>
  %position = fusion.iota like %x axis 2 : (!x) -> !x
  %above = arith.cmpf ogt, %x, %position : !x
  %5 = fusion.reduce max %above axes [0, 1] : (tensor<?x?x?xi1>) -> tensor<?xi1>
  return %0, %1, %2, %3, %4, %5 : !two, !two, tensor<?xf32>, tensor<?x?xf64>, tensor<f32>, tensor<?xi1>
}
