!x = tensor<?x8xf32>
!w = tensor<8x8xf32>

func.func @main(%x: !x, %w: !w) -> (!x, !w) {
  %p = fusion.softmax %x : !x
  %y = fusion.dot %p, %w contract [1] x [0] : (!x, !w) -> !x
  %gram = fusion.dot %p, %p contract [0] x [0] : (!x, !x) -> !w
  return %y, %gram : !x, !w
}
