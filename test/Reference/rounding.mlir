// DEFINE: %{run} = fusion-run %s --device=ref --entry
// RUN: %{run}=once | FileCheck %s --check-prefix=ONCE
// RUN: %{run}=each_op | FileCheck %s --check-prefix=EACH
// RUN: %{run}=to_integer | FileCheck %s --check-prefix=INTEGER
// RUN: %{run}=nans | FileCheck %s --check-prefix=NANS
// RUN: %{run}=fp8 | FileCheck %s --check-prefix=FP8

// Each input lies just above a tie, by so little that a first rounding to a
// wider type would land on the tie, and the second would then go down.
// ONCE: result0 {{.*}} 258
// ONCE: result1 {{.*}} 1.1529216e+18
// ONCE: result2 {{.*}} 9.223373e+18
// ONCE: result3 {{.*}} 16785410
func.func @once() -> (tensor<bf16>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %wide = arith.constant dense<257.0000000001> : tensor<f64>
  %0 = arith.truncf %wide : tensor<f64> to tensor<bf16>
  %signed = arith.constant dense<0x1000001000000001> : tensor<i64>
  %1 = arith.sitofp %signed : tensor<i64> to tensor<f32>
  %unsigned = arith.constant dense<0x8000008000000001> : tensor<i64>
  %2 = arith.uitofp %unsigned : tensor<i64> to tensor<f32>
  %a = arith.constant dense<4097.0> : tensor<f32>
  %tiny = arith.constant dense<1.0e-30> : tensor<f32>
  %3 = math.fma %a, %a, %tiny : tensor<f32>
  return %0, %1, %2, %3 : tensor<bf16>, tensor<f32>, tensor<f32>, tensor<f32>
}

!b = tensor<3xbf16>

// An add rounds, but a reduction rounds only its total.
// EACH: result0 {{.*}} [256, 0, 0]
// EACH: result1 {{.*}} 258
// EACH: result2 {{.*}} [0, 2, -2]
// EACH: result3 {{.*}} [0, 1, -3]
// EACH: result4 {{.*}} [1, 2, -2]
// EACH: result5 {{.*}} [0.5, 0.5, -0.5]
func.func @each_op() -> (!b, tensor<bf16>, !b, !b, !b, !b) {
  %x = arith.constant dense<[256.0, 1.0, 1.0]> : !b
  %big = arith.constant dense<256.0> : !b
  %sum = arith.addf %x, %big : !b
  %0 = arith.subf %sum, %big : !b
  %1 = fusion.reduce sum %x axes [0] : (!b) -> tensor<bf16>
  %ties = arith.constant dense<[0.5, 1.5, -2.5]> : !b
  %2 = math.roundeven %ties : !b
  %3 = math.floor %ties : !b
  %4 = math.ceil %ties : !b
  %5 = arith.remf %ties, %x : !b
  return %0, %1, %2, %3, %4, %5 : !b, tensor<bf16>, !b, !b, !b, !b
}

!f = tensor<4xf32>

// INTEGER: result0 {{.*}} [-2, 127, -128, 0]
// INTEGER: result1 {{.*}} [0, -1, 0, 0]
// INTEGER: result2 {{.*}} [-2, 9223372036854775807, -9223372036854775808, 0]
// INTEGER: result3 {{.*}} [-1069547520, 2139095040, -8388608, 2143289344]
func.func @to_integer() -> (tensor<4xi8>, tensor<4xi8>, tensor<4xi64>, tensor<4xi32>) {
  %x = arith.constant dense<[-2.9, 1.0e30, 0xFF800000, 0x7FC00000]> : !f
  %0 = arith.fptosi %x : !f to tensor<4xi8>
  %1 = arith.fptoui %x : !f to tensor<4xi8>
  %2 = arith.fptosi %x : !f to tensor<4xi64>
  %y = arith.constant dense<[-3.0, 0x7F800000, 0xFF800000, 0x7FC00000]> : !f
  %3 = arith.bitcast %y : !f to tensor<4xi32>
  return %0, %1, %2, %3 : tensor<4xi8>, tensor<4xi8>, tensor<4xi64>, tensor<4xi32>
}

// NANS: result0 {{.*}} [nan, nan, 0, 2]
// NANS: result1 {{.*}} [nan, nan, -0, 1]
// NANS: result2 {{.*}} [1, 1, 0, 2]
// NANS: result3 {{.*}} [1, 1, -0, 1]
// NANS: result4 {{.*}} [0, 0, 0, 1]
// NANS: result5 {{.*}} [1, 1, 0, 1]
// NANS: result6 {{.*}} [nan, 1, 0, 1]
// NANS: result7 {{.*}} [0, 1, 0, 1]
// NANS: result8 {{.*}} nan
func.func @nans() -> (!f, !f, !f, !f, tensor<4xi1>, tensor<4xi1>, !f, !f, tensor<f32>) {
  %a = arith.constant dense<[0x7FC00000, 1.0, -0.0, 1.0]> : !f
  %b = arith.constant dense<[1.0, 0x7FC00000, 0.0, 2.0]> : !f
  %0 = arith.maximumf %a, %b : !f
  %1 = arith.minimumf %a, %b : !f
  %2 = arith.maxnumf %a, %b : !f
  %3 = arith.minnumf %a, %b : !f
  %4 = arith.cmpf olt, %a, %b : !f
  %5 = arith.cmpf ult, %a, %b : !f
  %6 = fusion.activation relu %a : !f
  %7 = fusion.sign %a : !f
  %8 = fusion.reduce max %a axes [0] : (!f) -> tensor<f32>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8
      : !f, !f, !f, !f, tensor<4xi1>, tensor<4xi1>, !f, !f, tensor<f32>
}

!q = tensor<4xf8E4M3FN>

// The first product is above the tie at 17 in f64, but on it in f32.
// FP8: result0 {{.*}} [16, 448, -448, 0]
// FP8: result1 {{.*}} inf
// FP8: result2 {{.*}} [160, nan, nan, 0]
// FP8: result3 {{.*}} [1.6, 44.8, -44.8, 0]
func.func @fp8() -> (!q, tensor<f32>, !q, !f) {
  %x = arith.constant dense<[168.0, 5000.0, 0xFF800000, 0.0]> : !f
  %scale = arith.constant dense<0.101190478> : tensor<f32>
  %q, %amax = fusion.quantize %x, %scale : (!f, tensor<f32>) -> (!q, tensor<f32>)
  %cast = arith.truncf %x : !f to !q
  %tenth = arith.constant dense<0.1> : tensor<f32>
  %back = fusion.dequantize %q, %tenth : (!q, tensor<f32>) -> !f
  return %q, %amax, %cast, %back : !q, tensor<f32>, !q, !f
}
