// Sums that many blocks share have the same bits in any order of the blocks.
// UNSUPPORTED: cpu
// DEFINE: %{run} = %run %s --shape=700x520 --shape=700x520
// RUN: %{run} --check --output=%t.forward | FileCheck %s
// A GPU has an order of its own in each run.
// RUN: %{run} %if sim %{ --sim-block-order=reverse %} --output=%t.reverse
// RUN: %{run} %if sim %{ --sim-block-order=shuffled %} --output=%t.shuffled
// RUN: cmp %t.forward %t.reverse && cmp %t.forward %t.shuffled
// RUN: %{run} --graph --output=%t.graph && cmp %t.forward %t.graph
// CHECK: finish_

// RUN: fusion-translate %s --shape=700x520 --shape=700x520 --emit=ptx \
// RUN:   | FileCheck %s --check-prefix=PTX --implicit-check-not='{{[[:space:]](atom|red)\.}}'
// PTX: .entry

!x = tensor<?x520xf32>
!w = tensor<520xf32>
!r = tensor<?xf32>

func.func private @norm(%x: !x, %gamma: !w, %beta: !w) -> !x {
  %y:3 = fusion.layer_norm %x, %gamma, %beta : (!x, !w, !w) -> (!x, !r, !r)
  return %y#0 : !x
}

func.func @main(%x: !x, %dy: !x, %gamma: !w, %beta: !w) -> (!x, !w, !w, tensor<f32>) {
  %0:4 = fusion.vjp @norm(%x, %gamma, %beta) cotangents(%dy) wrt [0, 1, 2]
      : (!x, !w, !w, !x) -> (!x, !x, !w, !w)
  %total = fusion.reduce sum %0#0 axes [0, 1] : (!x) -> tensor<f32>
  return %0#1, %0#2, %0#3, %total : !x, !w, !w, tensor<f32>
}
