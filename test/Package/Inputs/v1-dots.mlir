// The source of v1-dots.pkg: each field of a matrix product.

!y = tensor<16x32xf32>
!s = tensor<f32>

func.func @main(%a: tensor<2x8x16xbf16>, %b: tensor<2x24x16xbf16>,
                %c: tensor<8x16xf64>, %d: tensor<8x4xf64>,
                %e: tensor<16x8xf32>, %f: tensor<8x32xf32>, %addend: !y,
                %g: tensor<16x48xf8E4M3FN>, %h: tensor<32x48xf8E5M2>, %p: !s, %q: !s)
    -> (tensor<2x8x24xf32>, tensor<16x4xf64>, !y, !y) {
  %batched = fusion.dot %a, %b batch [0] x [0] contract [2] x [2]
      : (tensor<2x8x16xbf16>, tensor<2x24x16xbf16>) -> tensor<2x8x24xf32>
  %double = fusion.dot %c, %d contract [0] x [0]
      : (tensor<8x16xf64>, tensor<8x4xf64>) -> tensor<16x4xf64>
  %coarse = fusion.dot %e, %f contract [1] x [0] {tf32} : (tensor<16x8xf32>, tensor<8x32xf32>) -> !y
  %sum = arith.addf %coarse, %addend : !y
  %scaled = fusion.scaled_dot %g, %h, %p, %q contract [1] x [1]
      : (tensor<16x48xf8E4M3FN>, tensor<32x48xf8E5M2>, !s, !s) -> !y
  return %batched, %double, %sum, %scaled : tensor<2x8x24xf32>, tensor<16x4xf64>, !y, !y
}
