// RUN: fusion-opt %s --fusion-compile | fusion-opt | FileCheck %s --implicit-check-not=fusion.kernel

!x = tensor<4096x1024xf32>
!row = tensor<4096xf32>
!column = tensor<1024xf32>

// CHECK-LABEL: func.func @producers_and_consumers
// CHECK: fusion.kernel "exp_softmax_tanh" -> tensor<4096x1024xf32> {
func.func @producers_and_consumers(%x: !x) -> !x {
  %0 = math.exp %x : !x
  %1 = fusion.softmax %0 : !x
  %2 = math.tanh %1 : !x
  return %2 : !x
}

// CHECK-LABEL: func.func @siblings
// CHECK: fusion.kernel "exp_max" -> tensor<4096x1024xf32>, tensor<4096xf32> {
func.func @siblings(%x: !x) -> (!x, !row) {
  %0 = math.exp %x : !x
  %1 = fusion.reduce max %x axes [1] : (!x) -> !row
  return %0, %1 : !x, !row
}

// A group norm: reshapes on both sides of the norm are only indices.
// CHECK-LABEL: func.func @through_reshapes
// CHECK: fusion.kernel "rms_norm_mulf"
func.func @through_reshapes(%x: !x, %w: !column) -> !x {
  %0 = fusion.reshape %x : (!x) -> tensor<32768x128xf32>
  %1:2 = fusion.rms_norm %0 : (tensor<32768x128xf32>) -> (tensor<32768x128xf32>, tensor<32768xf32>)
  %2 = fusion.reshape %1#0 : (tensor<32768x128xf32>) -> !x
  %3 = fusion.broadcast %w dims [1] : (!column) -> !x
  %4 = arith.mulf %2, %3 : !x
  return %4 : !x
}

// One launch finishes both reductions, with the op that follows one of them.
// CHECK-LABEL: func.func @finishes_partials_together
// CHECK: %[[PARTIALS:.*]]:2 = fusion.kernel
// CHECK-DAG: fusion.partial_reduce sum %arg0 axes [0]
// CHECK-DAG: fusion.partial_reduce max %arg0 axes [0, 1]
// CHECK: reduces across {{[0-9]+}} blocks; a later kernel finishes it
// CHECK: fusion.kernel
// CHECK-DAG: fusion.reduce sum %[[PARTIALS]]#0 axes [0] {whole}
// CHECK-DAG: math.sqrt
// CHECK-DAG: fusion.reduce max %[[PARTIALS]]#1 axes [0] {whole}
func.func @finishes_partials_together(%x: !x) -> (!column, tensor<f32>) {
  %0 = fusion.reduce sum %x axes [0] : (!x) -> !column
  %1 = math.sqrt %0 : !column
  %2 = fusion.reduce max %x axes [0, 1] : (!x) -> tensor<f32>
  return %1, %2 : !column, tensor<f32>
}

// Reading bf16 again beats a round trip in f32.
// CHECK-LABEL: func.func @recomputes
// CHECK: fusion.kernel "mulf_max" -> tensor<{{[0-9]+}}xf32> {
// CHECK: fusion.kernel "finish_max"
// CHECK: fusion.kernel "mulf_divf" -> tensor<4096x1024xf32> {
func.func @recomputes(%x: tensor<4096x1024xbf16>) -> !x {
  %0 = arith.extf %x : tensor<4096x1024xbf16> to !x
  %1 = arith.mulf %0, %0 : !x
  %2 = fusion.reduce max %1 axes [0, 1] : (!x) -> tensor<f32>
  %3 = fusion.broadcast %2 dims [] : (tensor<f32>) -> !x
  %4 = arith.divf %1, %3 : !x
  return %4 : !x
}

// Three sines for each of 4096 copies would take longer than the kernel's bytes.
// CHECK-LABEL: func.func @caps_recomputation
// CHECK: fusion.kernel "sin" -> tensor<1024xf32>
// CHECK: as long, recomputing values
// CHECK: fusion.kernel "mulf"
func.func @caps_recomputation(%x: !x, %w: !column) -> !x {
  %0 = math.sin %w : !column
  %1 = math.sin %0 : !column
  %2 = math.sin %1 : !column
  %3 = fusion.broadcast %2 dims [1] : (!column) -> !x
  %4 = arith.mulf %x, %3 : !x
  return %4 : !x
}

// A tile of 32 rows of 1024 bytes fits in shared memory.
// CHECK-LABEL: func.func @transposed_copy_joins
// CHECK: fusion.kernel "rms_norm_quantize_transpose"
func.func @transposed_copy_joins(%x: !x, %scale: tensor<f32>)
    -> (tensor<4096x1024xf8E5M2>, tensor<1024x4096xf8E5M2>) {
  %0:2 = fusion.rms_norm %x : (!x) -> (!x, !row)
  %1:2 = fusion.quantize %0#0, %scale : (!x, tensor<f32>) -> (tensor<4096x1024xf8E5M2>, tensor<f32>)
  %2 = fusion.transpose %1#0 perm [1, 0] : (tensor<4096x1024xf8E5M2>) -> tensor<1024x4096xf8E5M2>
  return %1#0, %2 : tensor<4096x1024xf8E5M2>, tensor<1024x4096xf8E5M2>
}

// One of 32 rows of 4096 bytes does not, so a second kernel reads the FP8 copy.
// CHECK-LABEL: func.func @transposed_copy_follows
// CHECK: %[[Q:.*]] = fusion.kernel "rms_norm_quantize"
// CHECK: not merged with transpose at fuse.mlir:{{[0-9]+}}: together they would take {{.*}} moving more bytes
// CHECK: fusion.kernel "transpose"
// CHECK-NEXT: fusion.transpose %[[Q]]
func.func @transposed_copy_follows(%x: tensor<1024x4096xf32>, %scale: tensor<f32>)
    -> (tensor<1024x4096xf8E5M2>, tensor<4096x1024xf8E5M2>) {
  %0:2 = fusion.rms_norm %x : (tensor<1024x4096xf32>) -> (tensor<1024x4096xf32>, !column)
  %1:2 = fusion.quantize %0#0, %scale
      : (tensor<1024x4096xf32>, tensor<f32>) -> (tensor<1024x4096xf8E5M2>, tensor<f32>)
  %2 = fusion.transpose %1#0 perm [1, 0] : (tensor<1024x4096xf8E5M2>) -> tensor<4096x1024xf8E5M2>
  return %1#0, %2 : tensor<1024x4096xf8E5M2>, tensor<4096x1024xf8E5M2>
}

// CHECK-LABEL: func.func @norms_along_different_axes
// CHECK: fusion.kernel "softmax"
// CHECK: reduces other axes than the kernel's rows or columns
// CHECK: fusion.kernel "softmax"
func.func @norms_along_different_axes(%x: !x) -> !x {
  %0 = fusion.softmax %x : !x
  %1 = fusion.softmax %0 {axis = 0} : !x
  return %1 : !x
}

// CHECK-LABEL: func.func @packs_small_kernels
// CHECK: fusion.kernel "exp_and_log" -> tensor<3xf32>, tensor<1024xf32> {
// CHECK: }, {
func.func @packs_small_kernels(%a: tensor<3xf32>, %b: !column) -> (tensor<3xf32>, !column) {
  %0 = math.exp %a : tensor<3xf32>
  %1 = math.log %b : !column
  return %0, %1 : tensor<3xf32>, !column
}

// A reshaped result is the same bytes, but a repeated one needs a buffer.
// CHECK-LABEL: func.func @results_own_their_buffers
// CHECK: %[[BOTH:.*]]:2 = fusion.kernel "exp"
// CHECK: fusion.copy
// CHECK: %[[FLAT:.*]] = fusion.reshape %[[BOTH]]#0
// CHECK: return %[[FLAT]], %[[BOTH]]#1
func.func @results_own_their_buffers(%x: !x) -> (tensor<4194304xf32>, !x) {
  %0 = math.exp %x : !x
  %1 = fusion.reshape %0 : (!x) -> tensor<4194304xf32>
  return %1, %0 : tensor<4194304xf32>, !x
}
