// Rounds blocks of 32 weights to codes from -8 to 7, with a scale of either sign.
//
// Fifteen levels about 0, as `block_quantize` has, waste the sixteenth. And the
// least error is often had by clipping the largest weight a little, so several
// scales are tried.

!blocks = tensor<?x32xf32>
!each = tensor<?xf32>
!trials = tensor<?x16xf32>
!all = tensor<?x?x?xf32>

func.func private @fill(%number: tensor<f32>, %like: !all) -> !all {
  %y = fusion.broadcast %number like %like dims [] : (tensor<f32>, !all) -> !all
  return %y : !all
}

// The codes for each of a block's `scales`.
func.func private @round(%x: !blocks, %scales: tensor<?x?xf32>) -> (!all, !all) {
  %zeros = arith.constant dense<0.0> : tensor<32xf32>
  %shape = fusion.dot %scales, %zeros contract [] x [] : (tensor<?x?xf32>, tensor<32xf32>) -> !all
  %weights = fusion.broadcast %x like %shape dims [0, 2] : (!blocks, !all) -> !all
  %divisors = fusion.broadcast %scales like %shape dims [0, 1] : (tensor<?x?xf32>, !all) -> !all
  %least = arith.constant dense<-8.0> : tensor<f32>
  %most = arith.constant dense<7.0> : tensor<f32>
  %low = call @fill(%least, %shape) : (tensor<f32>, !all) -> !all
  %high = call @fill(%most, %shape) : (tensor<f32>, !all) -> !all
  %ratio = arith.divf %weights, %divisors : !all
  %whole = math.roundeven %ratio : !all
  // A block of zeros has a scale of 0, and so any code.
  %above = arith.maxnumf %whole, %low : !all
  %codes = arith.minnumf %above, %high : !all
  return %weights, %codes : !all, !all
}

// The scale at which `codes` are nearest to `weights`, and how much of the error that removes.
func.func private @fit(%weights: !all, %codes: !all) -> (!trials, !trials) {
  %products = arith.mulf %weights, %codes : !all
  %squares = arith.mulf %codes, %codes : !all
  %along = fusion.reduce sum %products axes [2] : (!all) -> !trials
  %length = fusion.reduce sum %squares axes [2] : (!all) -> !trials
  %scale = arith.divf %along, %length : !trials
  %gain = arith.mulf %along, %scale : !trials
  return %scale, %gain : !trials, !trials
}

func.func @main(%x: !blocks) -> (tensor<?x16xi8>, tensor<?x1xf16>) {
  %largest = fusion.reduce max %x axes [1] : (!blocks) -> !each
  %smallest = fusion.reduce min %x axes [1] : (!blocks) -> !each
  %depth = arith.negf %smallest : !each
  %is_positive = arith.cmpf ogt, %largest, %depth : !each
  %peak = arith.select %is_positive, %largest, %smallest : tensor<?xi1>, !each

  // The peak is put at these codes.
  %levels = arith.constant dense<[-6.8, -7.0, -7.2, -7.35, -7.5, -7.65, -7.8, -7.9,
                                  -8.0, -8.1, -8.2, -8.35, -8.5, -8.65, -8.8, -9.0]> : tensor<16xf32>
  %ones = arith.constant dense<1.0> : tensor<16xf32>
  %steps = arith.divf %ones, %levels : tensor<16xf32>
  %tried = fusion.dot %peak, %steps contract [] x [] : (!each, tensor<16xf32>) -> tensor<?x?xf32>
  %trial:2 = call @round(%x, %tried) : (!blocks, tensor<?x?xf32>) -> (!all, !all)
  %fitted, %gains = call @fit(%trial#0, %trial#1) : (!all, !all) -> (!trials, !trials)
  %best = fusion.argmax %gains axis 1 : (!trials) -> tensor<?xi64>
  %index = fusion.reshape %best : (tensor<?xi64>) -> tensor<?x1xi64>
  %chosen = fusion.gather_along %fitted, %index axis 1 : (!trials, tensor<?x1xi64>) -> tensor<?x1xf32>
  %scales = arith.truncf %chosen : tensor<?x1xf32> to tensor<?x1xf16>

  %wide = arith.extf %scales : tensor<?x1xf16> to tensor<?x1xf32>
  %kept = tensor.cast %wide : tensor<?x1xf32> to tensor<?x?xf32>
  %final:2 = call @round(%x, %kept) : (!blocks, tensor<?x?xf32>) -> (!all, !all)
  %real = fusion.reshape %final#1 : (!all) -> !blocks
  %codes = arith.fptosi %real : !blocks to tensor<?x32xi8>

  // As `fusion.unpack` reads them, the even code is the low nibble.
  %even = fusion.slice %codes axis 1 from 0 to 32 step 2 : (tensor<?x32xi8>) -> tensor<?x16xi8>
  %odd = fusion.slice %codes axis 1 from 1 to 32 step 2 : (tensor<?x32xi8>) -> tensor<?x16xi8>
  %fifteen = arith.constant dense<15> : tensor<i8>
  %four = arith.constant dense<4> : tensor<i8>
  %mask = fusion.broadcast %fifteen like %even dims [] : (tensor<i8>, tensor<?x16xi8>) -> tensor<?x16xi8>
  %shift = fusion.broadcast %four like %even dims [] : (tensor<i8>, tensor<?x16xi8>) -> tensor<?x16xi8>
  %low = arith.andi %even, %mask : tensor<?x16xi8>
  %high = arith.shli %odd, %shift : tensor<?x16xi8>
  %bytes = arith.ori %low, %high : tensor<?x16xi8>
  return %bytes, %scales : tensor<?x16xi8>, tensor<?x1xf16>
}
