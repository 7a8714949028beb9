// As add_norm_gelu_quantize.mlir, for a GPU that has no FP8.

!activations = tensor<512x768xbf16>
!weights = tensor<768xbf16>
!statistics = tensor<512xf32>

func.func @main(%x: !activations, %residual: !activations, %gamma: !weights, %beta: !weights)
    -> (!activations, !activations) {
  %sum = arith.addf %x, %residual : !activations
  %normed, %mean, %rstd = fusion.layer_norm %sum, %gamma, %beta
      : (!activations, !weights, !weights) -> (!activations, !statistics, !statistics)
  %activated = fusion.activation gelu_tanh %normed : !activations
  return %sum, %activated : !activations, !activations
}
