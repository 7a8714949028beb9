// What is not finite going into an FP8 dot is not finite coming out.
// REQUIRES: fp8
// DEFINE: %{bad} = 0x7F80
// DEFINE: %{check} = sed 's/BAD/%{bad}/' %s > %t.mlir && \
// DEFINE:   %run %t.mlir --check --entry=current_step | FileCheck %s --check-prefix=CURRENT && \
// DEFINE:   %run %t.mlir --check --entry=delayed_step | FileCheck %s --check-prefix=DELAYED
// RUN: %{check}
// REDEFINE: %{bad} = 0xFF80
// RUN: %{check}
// REDEFINE: %{bad} = 0x7FC0
// RUN: %{check}

!m = tensor<2x2xbf16>
!history = tensor<3x1xf32>
!scale = tensor<3xf32>

func.func private @current(%x: !m, %w: !m) -> !m {
  %0 = fusion.fp8_dot %x, %w contract [1] x [0] : (!m, !m) -> !m
  return %0 : !m
}

// CURRENT-COUNT-4: result{{.*}} [nan, nan, nan, nan]
func.func @current_step() -> (!m, !m, !m, !m) {
  %good = arith.constant dense<1.0> : !m
  %bad = arith.constant dense<[[BAD, 1.0], [1.0, 1.0]]> : !m
  %0 = func.call @current(%bad, %good) : (!m, !m) -> !m
  %1 = func.call @current(%good, %bad) : (!m, !m) -> !m
  %2:3 = fusion.vjp @current(%good, %good) cotangents(%bad) wrt [0, 1] : (!m, !m, !m) -> (!m, !m, !m)
  return %0, %1, %2#1, %2#2 : !m, !m, !m, !m
}

func.func private @delayed(%x: !m, %w: !m, %history: !history, %scale: !scale) -> !m {
  %0 = fusion.fp8_dot %x, %w, %history, %scale contract [1] x [0] : (!m, !m, !history, !scale) -> !m
  return %0 : !m
}

// The gradient's scale stays as it was.
// DELAYED: result0 {{.*}} [nan, nan, 2, 2]
// DELAYED: result1 {{.*}} [nan, 2, nan, 2]
// DELAYED: result2 {{.*}} [nan, nan, 2, 2]
// DELAYED: result3 {{.*}} [nan, 2, nan, 2]
// DELAYED: result4 {{.*}} [448, 448, 4]
func.func @delayed_step() -> (!m, !m, !m, !m, !scale) {
  %good = arith.constant dense<1.0> : !m
  %bad = arith.constant dense<[[BAD, 1.0], [1.0, 1.0]]> : !m
  %history = arith.constant dense<0.0> : !history
  %scale = arith.constant dense<4.0> : !scale
  %0 = func.call @delayed(%bad, %good, %history, %scale) : (!m, !m, !history, !scale) -> !m
  %1 = func.call @delayed(%good, %bad, %history, %scale) : (!m, !m, !history, !scale) -> !m
  %2:4 = fusion.vjp @delayed(%good, %good, %history, %scale) cotangents(%bad) wrt [0, 1, 3]
      : (!m, !m, !history, !scale, !m) -> (!m, !m, !m, !scale)
  return %0, %1, %2#1, %2#2, %2#3 : !m, !m, !m, !m, !scale
}
