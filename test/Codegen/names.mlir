// Names from the source cannot clash with C++, CUDA or the helper functions.
// RUN: fusion-translate %s --emit=cuda | FileCheck %s
// RUN: fusion-translate %s --emit=cubin -o %t.cubin

// CHECK: const float *__restrict__ float_2,
// CHECK: const float *__restrict__ threadidx_x,
// CHECK: const float *__restrict__ shared_,
// CHECK: Vec<float, 4> exp_2 = exp(
// CHECK: Vec<float, 4> mulf_2 = mulf(
func.func @main(%float: tensor<64xf32>, %threadIdx.x: tensor<64xf32>, %__shared__: tensor<64xf32>)
    -> tensor<64xf32> {
  %exp = math.exp %float : tensor<64xf32>
  %mulf = arith.mulf %exp, %threadIdx.x : tensor<64xf32>
  %vector = arith.addf %mulf, %__shared__ : tensor<64xf32> loc("*/ \22 \0A#error\\":1:1)
  return %vector : tensor<64xf32>
}
