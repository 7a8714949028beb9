!x = tensor<?x4xf32>

func.func @main(%x: !x, %gamma: tensor<4xf32>) -> !x {
  %y, %rstd = fusion.rms_norm %x, %gamma : (!x, tensor<4xf32>) -> (!x, tensor<?xf32>)
  return %y : !x
}
