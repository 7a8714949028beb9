// The program of docs/tutorial.md.

!x = tensor<?x1024xbf16>
!weights = tensor<1024xbf16>

func.func @main(%x: !x, %residual: !x, %gamma: !weights) -> !x {
  %sum = arith.addf %x, %residual : !x
  %y, %rstd = fusion.rms_norm %sum, %gamma : (!x, !weights) -> (!x, tensor<?xf32>)
  return %y : !x
}

func.func @gradients(%x: !x, %residual: !x, %gamma: !weights, %dy: !x) -> (!x, !weights) {
  %y, %dx, %dgamma = fusion.vjp @main(%x, %residual, %gamma) cotangents(%dy) wrt [0, 2]
      : (!x, !x, !weights, !x) -> (!x, !x, !weights)
  return %dx, %dgamma : !x, !weights
}

// RUN: fusion-run %s --shape=5x1024 --shape=5x1024 --device=sim --check
// RUN: fusion-opt %s --fusion-compile=shapes=5x1024,5x1024 | FileCheck %s

// CHECK: fusion.kernel "addf_rms_norm"
// CHECK-NOT: fusion.kernel
// CHECK: #fusion.gpu_schedule<columns = 1024, lane_axis = column, lanes = 8,
