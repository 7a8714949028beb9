// Rounds blocks of 32 weights to codes from -127 to 127.

func.func @main(%x: tensor<?x32xf32>) -> (tensor<?x32xi8>, tensor<?x1xf16>) {
  %codes, %scales = fusion.block_quantize %x block [1, 32]
      : (tensor<?x32xf32>) -> (tensor<?x32xi8>, tensor<?x1xf16>)
  return %codes, %scales : tensor<?x32xi8>, tensor<?x1xf16>
}
