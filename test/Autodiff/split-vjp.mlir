// RUN: split-file %s %t
// RUN: fusion-opt %t/norm.mlir --fusion-split-vjp | FileCheck %t/norm.mlir
// RUN: fusion-opt %t/dropout.mlir --fusion-split-vjp | FileCheck %t/dropout.mlir
// RUN: fusion-opt %t/dot.mlir --fusion-split-vjp=wrt=0 | FileCheck %t/dot.mlir

// The two halves together give what one vjp does.
// RUN: fusion-opt %t/norm.mlir --fusion-split-vjp | sed -e '/^module {/d' -e '/^}/d' > %t/split.mlir
// RUN: cat %t/norm.mlir %t/split.mlir %t/both.mlir | fusion-run - --device=ref | FileCheck %t/both.mlir

// With `?`, they do so at any size.
// RUN: fusion-opt %t/mean.mlir --fusion-split-vjp | FileCheck %t/mean.mlir
// RUN: fusion-opt %t/mean.mlir --fusion-split-vjp --mlir-print-local-scope | sed -e '/^module {/d' -e '/^}/d' > %t/split.mlir
// RUN: cat %t/mean.mlir %t/split.mlir %t/any-size.mlir \
// RUN:   | %run - --shape=1..40x1..40 --shape=1..40 --at=3x7,7 --at=7x7,1 --at=1x1,1 --check \
// RUN:   | FileCheck %t/any-size.mlir

//--- mean.mlir
!x = tensor<?x?xf32>
!v = tensor<?xf32>

// Only sizes are saved, in tensors without elements.
// CHECK-LABEL: func.func @shift_forward
// CHECK-SAME: -> (tensor<?xf32>, tensor<?x0xf32>, tensor<?x0xf32>)
func.func @shift(%x: !x, %bias: !v) -> !v {
  %wide = fusion.broadcast %bias like %x dims [1] : (!v, !x) -> !x
  %sum = arith.addf %x, %wide : !x
  %mean = fusion.reduce mean %sum axes [1] : (!x) -> !v
  return %mean : !v
}

//--- any-size.mlir
!size = tensor<?x0xf32>

// CHECK-COUNT-3: result0 tensor<i1> {{1|true}}
func.func @main(%x: !x, %bias: !v) -> (tensor<i1>, !v) {
  %0:3 = call @shift_forward(%x, %bias) : (!x, !v) -> (!v, !size, !size)
  %1:2 = call @shift_backward(%0#1, %0#2, %0#0) : (!size, !size, !v) -> (!x, !v)
  %2:2 = fusion.vjp @shift(%x, %bias) cotangents(%0#0) wrt [0] : (!x, !v, !v) -> (!v, !x)
  %same = arith.cmpf oeq, %1#0, %2#1 : !x
  %all = fusion.reduce min %same axes [0, 1] : (tensor<?x?xi1>) -> tensor<i1>
  return %all, %1#1 : tensor<i1>, !v
}

//--- norm.mlir
!x = tensor<64x128xbf16>
!w = tensor<128xbf16>
!s = tensor<64xf32>

// The sum is smaller than its two terms, and the gelu's input is recomputed.
// CHECK-LABEL: func.func @block_forward
// CHECK-SAME: %arg2: tensor<128xbf16> {fusion.donate = 1 : i64}
// CHECK:      %[[SUM:.*]] = arith.addf
// CHECK-NEXT: %[[N:.*]], %[[MEAN:.*]], %[[RSTD:.*]] = fusion.layer_norm %[[SUM]]
// CHECK-NEXT: %[[Y:.*]] = fusion.activation
// CHECK-NEXT: return %[[Y]], %arg2, %arg3, %[[SUM]], %[[MEAN]], %[[RSTD]]
// CHECK-LABEL: func.func @block_backward
// CHECK-NEXT: %[[AGAIN:[^,]*]], {{.*}} = fusion.layer_norm %arg2, %arg0, %arg1
// CHECK-NEXT: %[[DN:.*]] = fusion.activation_backward gelu %arg5, %[[AGAIN]]
// CHECK-NEXT: fusion.layer_norm_backward %[[DN]], %arg2, %arg3, %arg4, %arg0
func.func @block(%x: !x, %residual: !x, %gamma: !w, %beta: !w) -> !x {
  %sum = arith.addf %x, %residual : !x
  %0:3 = fusion.layer_norm %sum, %gamma, %beta : (!x, !w, !w) -> (!x, !s, !s)
  %1 = fusion.activation gelu %0#0 : !x
  return %1 : !x
}

//--- both.mlir
// CHECK: result0 tensor<i1> {{1|true}}
func.func @main(%x: !x, %residual: !x, %gamma: !w, %beta: !w, %dy: !x) -> tensor<i1> {
  %0:6 = call @block_forward(%x, %residual, %gamma, %beta) : (!x, !x, !w, !w) -> (!x, !w, !w, !x, !s, !s)
  %1:4 = call @block_backward(%0#1, %0#2, %0#3, %0#4, %0#5, %dy)
      : (!w, !w, !x, !s, !s, !x) -> (!x, !x, !w, !w)
  %2:2 = fusion.vjp @block(%x, %residual, %gamma, %beta) cotangents(%dy) wrt [1]
      : (!x, !x, !w, !w, !x) -> (!x, !x)
  %same = arith.cmpf oeq, %1#1, %2#1 : !x
  %all = fusion.reduce min %same axes [0, 1] : (tensor<64x128xi1>) -> tensor<i1>
  return %all : tensor<i1>
}

//--- dropout.mlir
// The mask gets no cotangent, but the result after it does.
// CHECK-LABEL: func.func @drop_backward(%arg0: tensor<2xi64>, %arg1: tensor<64xf32>) -> tensor<64xf32>
// CHECK-NEXT: fusion.dropout_backward %arg1, %arg0
func.func @drop(%x: tensor<64xf32>, %seed: tensor<2xi64>) -> (tensor<64xi1>, tensor<64xf32>) {
  %0:2 = fusion.dropout %x, %seed {p = 0.1} : (tensor<64xf32>, tensor<2xi64>) -> (tensor<64xf32>, tensor<64xi1>)
  return %0#1, %0#0 : tensor<64xi1>, tensor<64xf32>
}

//--- dot.mlir
// The dot's result is saved, although its operands are smaller.
// CHECK-LABEL: func.func @outer_backward(%arg0: tensor<2x64xf32>, %arg1: tensor<64x64xf32>, %arg2: tensor<64x64xf32>)
// CHECK-NEXT: fusion.activation_backward silu %arg2, %arg1
// CHECK-NEXT: fusion.dot
// CHECK-NEXT: return
func.func @outer(%x: tensor<64x2xf32>, %w: tensor<2x64xf32>) -> tensor<64x64xf32> {
  %0 = fusion.dot %x, %w contract [1] x [0] : (tensor<64x2xf32>, tensor<2x64xf32>) -> tensor<64x64xf32>
  %1 = fusion.activation silu %0 : tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}
