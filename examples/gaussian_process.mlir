// The negative log marginal likelihood of a Gaussian process, and its gradient
// with respect to the kernel's parameters, for any number of points:
//
//   fusion-run examples/gaussian_process.mlir --shape=100x3 --shape=100x1 --check
//
// The covariance is exp(log_variance - |x - x'|^2 exp(-2 log_length) / 2), plus
// exp(log_noise) on its diagonal.

!points = tensor<?x3xf64>
!targets = tensor<?x1xf64>
!square = tensor<?x?xf64>
!vector = tensor<?xf64>
!scalar = tensor<f64>

func.func private @is_diagonal(%like: !square) -> tensor<?x?xi1> {
  %row = fusion.iota like %like axis 0 : (!square) -> tensor<?x?xi32>
  %column = fusion.iota like %like axis 1 : (!square) -> tensor<?x?xi32>
  %is_diagonal = arith.cmpi eq, %row, %column : tensor<?x?xi32>
  return %is_diagonal : tensor<?x?xi1>
}

func.func private @fill(%value: !scalar, %like: !square) -> !square {
  %filled = fusion.broadcast %value like %like dims [] : (!scalar, !square) -> !square
  return %filled : !square
}

// -|x - x'|^2 / 2 = x.x' - (|x|^2 + |x'|^2) / 2.
func.func private @closeness(%x: !points) -> !square {
  %products = fusion.dot %x, %x contract [1] x [1] : (!points, !points) -> !square
  %squares = arith.mulf %x, %x : !points
  %norms = fusion.reduce sum %squares axes [1] : (!points) -> !vector
  %of_row = fusion.broadcast %norms like %products dims [0] : (!vector, !square) -> !square
  %of_column = fusion.broadcast %norms like %products dims [1] : (!vector, !square) -> !square
  %both = arith.addf %of_row, %of_column : !square
  %minus_half = arith.constant dense<-0.5> : !scalar
  %factor = call @fill(%minus_half, %both) : (!scalar, !square) -> !square
  %closeness = math.fma %factor, %both, %products : !square
  return %closeness : !square
}

func.func private @covariance(%x: !points, %log_length: !scalar, %log_variance: !scalar,
                              %log_noise: !scalar) -> !square {
  %closeness = call @closeness(%x) : (!points) -> !square
  %minus_two = arith.constant dense<-2.0> : !scalar
  %log_rate = arith.mulf %minus_two, %log_length : !scalar
  %rate = math.exp %log_rate : !scalar
  %rates = call @fill(%rate, %closeness) : (!scalar, !square) -> !square
  %offsets = call @fill(%log_variance, %closeness) : (!scalar, !square) -> !square
  %exponent = math.fma %rates, %closeness, %offsets : !square
  %signal = math.exp %exponent : !square

  %noise = math.exp %log_noise : !scalar
  %noises = call @fill(%noise, %signal) : (!scalar, !square) -> !square
  %noisy = arith.addf %signal, %noises : !square
  %is_diagonal = call @is_diagonal(%signal) : (!square) -> tensor<?x?xi1>
  %k = arith.select %is_diagonal, %noisy, %signal : tensor<?x?xi1>, !square
  return %k : !square
}

// With k = l l^T and l z = y, it is |z|^2 / 2 + sum(log(sqrt(2 pi) diag(l))).
func.func private @loss(%x: !points, %y: !targets, %log_length: !scalar, %log_variance: !scalar,
                        %log_noise: !scalar) -> (!scalar, tensor<i32>) {
  %k = call @covariance(%x, %log_length, %log_variance, %log_noise)
      : (!points, !scalar, !scalar, !scalar) -> !square
  %l, %info = fusion.cholesky %k {lower} : (!square) -> (!square, tensor<i32>)
  %z = fusion.triangular_solve %l, %y {left_side, lower} : (!square, !targets) -> !targets
  %squares = arith.mulf %z, %z : !targets
  %misfit = fusion.reduce sum %squares axes [0, 1] : (!targets) -> !scalar

  %root_two_pi = arith.constant dense<2.5066282746310002> : !scalar
  %one = arith.constant dense<1.0> : !scalar
  %factor = call @fill(%root_two_pi, %l) : (!scalar, !square) -> !square
  %ones = call @fill(%one, %l) : (!scalar, !square) -> !square
  %scaled = arith.mulf %l, %factor : !square
  %is_diagonal = call @is_diagonal(%l) : (!square) -> tensor<?x?xi1>
  %pivots = arith.select %is_diagonal, %scaled, %ones : tensor<?x?xi1>, !square
  %logs = math.log %pivots : !square
  %volume = fusion.reduce sum %logs axes [0, 1] : (!square) -> !scalar

  %half = arith.constant dense<0.5> : !scalar
  %loss = math.fma %half, %misfit, %volume : !scalar
  return %loss, %info : !scalar, tensor<i32>
}

func.func @main(%x: !points, %y: !targets, %log_length: !scalar, %log_variance: !scalar,
                %log_noise: !scalar) -> (!scalar, tensor<i32>, !scalar, !scalar, !scalar) {
  %loss, %info, %d_length, %d_variance, %d_noise =
      fusion.vjp @loss(%x, %y, %log_length, %log_variance, %log_noise) wrt [2, 3, 4]
      : (!points, !targets, !scalar, !scalar, !scalar)
      -> (!scalar, tensor<i32>, !scalar, !scalar, !scalar)
  return %loss, %info, %d_length, %d_variance, %d_noise
      : !scalar, tensor<i32>, !scalar, !scalar, !scalar
}
