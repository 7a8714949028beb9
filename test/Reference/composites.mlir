// DEFINE: %{run} = fusion-run %s --device=ref --entry
// RUN: %{run}=activations | FileCheck %s --check-prefix=ACTIVATIONS
// RUN: %{run}=extremes | FileCheck %s --check-prefix=EXTREMES
// RUN: %{run}=norms | FileCheck %s --check-prefix=NORMS
// RUN: %{run}=cells | FileCheck %s --check-prefix=CELLS
// RUN: %{run}=functions | FileCheck %s --check-prefix=FUNCTIONS
// RUN: %{run}=dropout | FileCheck %s --check-prefix=DROPOUT

// The expected values are the formulas in f64, rounded to f32.

!t = tensor<3xf32>
!m = tensor<2x3xf32>
!rows = tensor<2xf32>

// ACTIVATIONS: result0 {{.*}} [-0.045500264, 0.34573123, 2.9959502]
// ACTIVATIONS: result1 {{.*}} [-0.045402307, 0.345714, 2.9963627]
// ACTIVATIONS: result2 {{.*}} [-0.064341374, 0.35038844, 2.9819286]
// ACTIVATIONS: result3 {{.*}} [-0.23840584, 0.31122968, 2.8577223]
// ACTIVATIONS: result4 {{.*}} [0, 0.25, 9]
// ACTIVATIONS: result5 {{.*}} [0.11920292, 0.62245935, 0.95257413]
// ACTIVATIONS: result6 {{.*}} [-0.5, 0.5, 3]
// ACTIVATIONS: result7 {{.*}} [0.009074964, 0.6566308, 3]
func.func @activations() -> (!t, !t, !t, !t, !t, !t, !t, !t) {
  %x = arith.constant dense<[-2.0, 0.5, 3.0]> : !t
  %0 = fusion.activation gelu %x : !t
  %1 = fusion.activation gelu_tanh %x : !t
  %2 = fusion.activation quick_gelu %x : !t
  %3 = fusion.activation silu %x : !t
  %4 = fusion.activation squared_relu %x : !t
  %5 = fusion.activation sigmoid %x : !t
  %6 = fusion.leaky_relu %x {slope = 0.25} : !t
  %7 = fusion.softplus %x {beta = 2.0, threshold = 5.0} : !t
  return %0, %1, %2, %3, %4, %5, %6, %7 : !t, !t, !t, !t, !t, !t, !t, !t
}

// A finite input never gives NaN.
// EXTREMES: result0 {{.*}} [-0, 0, 3e+38]
// EXTREMES: result1 {{.*}} [-0, 0, 3e+38]
// EXTREMES: result2 {{.*}} [-0, 0, 3e+38]
// EXTREMES: result3 {{.*}} [-0, 0, 3e+38]
// EXTREMES: result4 {{.*}} [0, 0.6931472, 3e+38]
// EXTREMES: result5 {{.*}} [0, 0, 1]
func.func @extremes() -> (!t, !t, !t, !t, !t, !t) {
  %x = arith.constant dense<[-3.0e38, 0.0, 3.0e38]> : !t
  %0 = fusion.activation gelu %x : !t
  %1 = fusion.activation gelu_tanh %x : !t
  %2 = fusion.activation quick_gelu %x : !t
  %3 = fusion.activation silu %x : !t
  %4 = fusion.softplus %x {threshold = 1.0e300} : !t
  %5 = fusion.softmax %x : !t
  return %0, %1, %2, %3, %4, %5 : !t, !t, !t, !t, !t, !t
}

// NORMS: result0 {{.*}} [-1.1201173, -0.15991202, 8.279296, -0.75, 0.875, 7]
// NORMS: result1 {{.*}} [3, -0.5]
// NORMS: result2 {{.*}} [0.43994135, 0.5]
// NORMS: result3 {{.*}} [0.44721356, 1.4142132, 1.3719887, -1.3416407, 0, 0.34299716]
// NORMS: result4 {{.*}} [0.44721356, 0.7071066, 0.22866477]
// NORMS: result5 {{.*}} [0.98201376, 0.8807971, 0.9890131, 0.01798621, 0.11920292, 0.010986943]
// NORMS: result6 {{.*}} [-5.024745, -4.024745, -0.02474489, -4.710455, -1.7104547, -0.21045472]
func.func @norms() -> (!m, !rows, !rows, !m, !t, !m, !m) {
  %x = arith.constant dense<[-2.0, 0.5, 3.0]> : !t
  %m = arith.constant dense<[[1.0, 2.0, 6.0], [-3.0, 0.0, 1.5]]> : !m
  %0, %1, %2 = fusion.layer_norm %m, %x, %x {epsilon = 0.5, zero_centered_gamma}
      : (!m, !t, !t) -> (!m, !rows, !rows)
  %3, %4 = fusion.rms_norm %m {axis = 0} : (!m) -> (!m, !t)
  %5 = fusion.softmax %m {axis = 0} : !m
  %6 = fusion.log_softmax %m : !m
  return %0, %1, %2, %3, %4, %5, %6 : !m, !rows, !rows, !m, !t, !m, !m
}

// CELLS: result0 {{.*}} [-2.1931758, 0, 8.977746]
// CELLS: result1 {{.*}} [-2.4663548, 0.06448789, 0.49934343]
// CELLS: result2 {{.*}} [-0.26509267, 0.024313107, 0.44437054]
func.func @cells() -> (!t, !t, !t) {
  %x = arith.constant dense<[-2.0, 0.5, 3.0]> : !t
  %y = arith.constant dense<[1.0, -1.0, 0.25]> : !t
  %m = arith.constant dense<[[1.0, 2.0, 6.0], [-3.0, 0.0, 1.5]]> : !m
  %minus = arith.negf %x : !t
  %product = arith.mulf %x, %y : !t
  %sum = arith.addf %x, %y : !t
  %0 = fusion.gated_activation silu %m : (!m) -> !t
  %1, %2 = fusion.lstm_cell %x, %y, %minus, %product, %sum : (!t, !t, !t, !t, !t) -> (!t, !t)
  return %0, %1, %2 : !t, !t, !t
}

// FUNCTIONS: result0 {{.*}} [1.2840254, 1.6487212, 20.085537]
// FUNCTIONS: result1 {{.*}} [0.28402543, 0.6487213, 19.085537]
// FUNCTIONS: result2 {{.*}} [-1.3862944, -0.6931472, 1.0986123]
// FUNCTIONS: result3 {{.*}} [0.22314355, 0.4054651, 1.3862944]
// FUNCTIONS: result4 {{.*}} [0.5, 0.70710677, 1.7320508]
// FUNCTIONS: result5 {{.*}} [2, 1.4142135, 0.57735026]
// FUNCTIONS: result6 {{.*}} [0.24491866, 0.46211717, 0.9950548]
// FUNCTIONS: result7 {{.*}} [0.2763264, 0.5204999, 0.9999779]
// FUNCTIONS: result8 {{.*}} [0.24740396, 0.47942555, 0.14112]
// FUNCTIONS: result9 {{.*}} [0.9689124, 0.87758255, -0.9899925]
// FUNCTIONS: result10 {{.*}} [16, 0.70710677, 27]
// FUNCTIONS: result11 {{.*}} [-0.125, 1, 1]
// FUNCTIONS: result12 {{.*}} [2, 0.5, 3]
func.func @functions() -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %x = arith.constant dense<[0.25, 0.5, 3.0]> : !t
  %y = arith.constant dense<[-2.0, 0.5, 3.0]> : !t
  %0 = math.exp %x : !t
  %1 = math.expm1 %x : !t
  %2 = math.log %x : !t
  %3 = math.log1p %x : !t
  %4 = math.sqrt %x : !t
  %5 = math.rsqrt %x : !t
  %6 = math.tanh %x : !t
  %7 = math.erf %x : !t
  %8 = math.sin %x : !t
  %9 = math.cos %x : !t
  %10 = math.powf %x, %y : !t
  %11 = arith.divf %x, %y : !t
  %12 = math.absf %y : !t
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12
      : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}

!v = tensor<8xf32>
!mask = tensor<8xi1>

// Under a zero key and counter, Philox4x32-10 gives 6627e8d5 e169c58d bc57ac4c
// 9b00dbd8, and p = 0.75 keeps the lanes from c000 up.
// DROPOUT: result0 {{.*}} [4, 0, 4, 4, 0, 0, 4, 0]
// DROPOUT: result1 {{.*}} [1, 0, 1, 1, 0, 0, 1, 0]
// DROPOUT: result2 {{.*}} [0, 0, 0, 0, 0, 0, 0, 0]
// DROPOUT: result3 {{.*}} [0, 0, 0, 0, 0, 0, 0, 0]
func.func @dropout() -> (!v, !mask, !v, !mask) {
  %x = arith.constant dense<1.0> : !v
  %seed = arith.constant dense<0> : tensor<2xi64>
  %one = arith.constant dense<1.0> : tensor<f32>
  %0, %1 = fusion.dropout %x, %seed {p = 0.75} : (!v, tensor<2xi64>) -> (!v, !mask)
  %2, %3 = fusion.dropout %x, %seed, %one : (!v, tensor<2xi64>, tensor<f32>) -> (!v, !mask)
  return %0, %1, %2, %3 : !v, !mask, !v, !mask
}
