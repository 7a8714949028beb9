// The program of the manual's commands: a layer norm over any number of rows, then GELU.

!x = tensor<?x768xf32>
!weights = tensor<768xf32>
!statistics = tensor<?xf32>

func.func @main(%x: !x, %gamma: !weights) -> !x {
  %normed, %mean, %rstd = fusion.layer_norm %x, %gamma : (!x, !weights) -> (!x, !statistics, !statistics)
  %y = fusion.activation gelu %normed : !x
  return %y : !x
}
