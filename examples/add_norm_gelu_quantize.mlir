// A transformer block's residual add, layer norm, gelu and FP8 cast.

!activations = tensor<512x768xbf16>
!weights = tensor<768xbf16>
!statistics = tensor<512xf32>
!fp8 = tensor<512x768xf8E4M3FN>

func.func @main(%x: !activations, %residual: !activations, %gamma: !weights,
                %beta: !weights, %scale: tensor<f32>)
    -> (!activations, !fp8, tensor<f32>) {
  %sum = arith.addf %x, %residual : !activations
  %normed, %mean, %rstd = fusion.layer_norm %sum, %gamma, %beta
      : (!activations, !weights, !weights) -> (!activations, !statistics, !statistics)
  %activated = fusion.activation gelu_tanh %normed : !activations
  %q, %amax = fusion.quantize %activated, %scale
      : (!activations, tensor<f32>) -> (!fp8, tensor<f32>)
  return %sum, %q, %amax : !activations, !fp8, tensor<f32>
}
