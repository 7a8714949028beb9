// The source of v1.pkg, which has every part of the format's first version.

func.func @main(%x: tensor<2x8xf32>, %w: tensor<8x4xf32>,
                %total: tensor<2x4xf32> {fusion.donate = 0})
    -> (tensor<2x4xf32>, tensor<2x2xf32>, tensor<i32>) {
  %bias = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %biases = fusion.broadcast %bias dims [1] : (tensor<4xf32>) -> tensor<2x4xf32>
  %product = fusion.dot %x, %w contract [1] x [0]
      : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  %y = arith.addf %product, %biases : tensor<2x4xf32>
  %sum = arith.addf %total, %y : tensor<2x4xf32>
  %gram = fusion.dot %x, %x contract [1] x [1]
      : (tensor<2x8xf32>, tensor<2x8xf32>) -> tensor<2x2xf32>
  %l, %info = fusion.cholesky %gram {lower} : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<i32>)
  return %sum, %l, %info : tensor<2x4xf32>, tensor<2x2xf32>, tensor<i32>
}
