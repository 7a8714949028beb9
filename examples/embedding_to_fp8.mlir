// Layer norm, gelu and an FP8 cast over an embedding table of any size.

!table = tensor<?x?xf32>
!vector = tensor<?xf32>
!fp8 = tensor<?x?xf8E4M3FN>

func.func @main(%table: !table, %gamma: !vector, %beta: !vector) -> (!fp8, tensor<f32>) {
  %normed, %mean, %rstd = fusion.layer_norm %table, %gamma, %beta {epsilon = 1.0e-5}
      : (!table, !vector, !vector) -> (!table, !vector, !vector)
  %activated = fusion.activation gelu %normed : !table
  %scale = arith.constant dense<64.0> : tensor<f32>
  %q, %amax = fusion.quantize %activated, %scale
      : (!table, tensor<f32>) -> (!fp8, tensor<f32>)
  return %q, %amax : !fp8, tensor<f32>
}
