// More rows and batches than a grid's second axis, or a library's chunk, could hold.
// RUN: %run %s --check
!x = tensor<65537x2x3xf32>
!y = tensor<65537x2x2xf32>

func.func @main(%x: !x) -> (!x, !y) {
  %p = fusion.softmax %x : !x
  %y = fusion.dot %x, %p batch [0] x [0] contract [2] x [2] : (!x, !x) -> !y
  return %p, %y : !x, !y
}
