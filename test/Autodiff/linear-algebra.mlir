// RUN: %python %S/Inputs/finite_differences.py %s %t.safetensors --device=ref

!m = tensor<2x4x4xf64>
!tall = tensor<2x4x3xf64>
!wide = tensor<2x3x4xf64>
!w = tensor<2x4xf64>
!s = tensor<2x3xf64>
!info = tensor<2xi32>

// The gradients of cholesky and eigh are symmetric, so their operands must be.
func.func private @gram(%x: !m) -> !m {
  %product = fusion.dot %x, %x batch [0] x [0] contract [2] x [2] : (!m, !m) -> !m
  %row = fusion.iota axis 1 : () -> tensor<2x4x4xi32>
  %column = fusion.iota axis 2 : () -> tensor<2x4x4xi32>
  %is_diagonal = arith.cmpi eq, %row, %column : tensor<2x4x4xi32>
  %identity = arith.uitofp %is_diagonal : tensor<2x4x4xi1> to !m
  %a = arith.addf %product, %identity : !m
  return %a : !m
}

func.func @solve_left(%a: !m, %b: !tall) -> !tall {
  %0 = fusion.triangular_solve %a, %b {left_side, lower, unit_diagonal} : (!m, !tall) -> !tall
  %definite = call @gram(%a) : (!m) -> !m
  %1 = fusion.triangular_solve %definite, %0 {left_side, transpose} : (!m, !tall) -> !tall
  return %1 : !tall
}

func.func @solve_right(%a: !m, %b: !wide) -> !wide {
  %0 = fusion.triangular_solve %a, %b {lower, transpose, conjugate, unit_diagonal}
      : (!m, !wide) -> !wide
  %definite = call @gram(%a) : (!m) -> !m
  %1 = fusion.triangular_solve %definite, %0 : (!m, !wide) -> !wide
  return %1 : !wide
}

func.func @cholesky_lower(%x: !m) -> !m {
  %a = call @gram(%x) : (!m) -> !m
  %l, %info = fusion.cholesky %a {lower} : (!m) -> (!m, !info)
  return %l : !m
}

func.func @cholesky_upper(%x: !m) -> !m {
  %a = call @gram(%x) : (!m) -> !m
  %u, %info = fusion.cholesky %a : (!m) -> (!m, !info)
  return %u : !m
}

func.func @eigenvalues(%x: !m) -> !w {
  %a = call @gram(%x) : (!m) -> !m
  %w, %v, %info = fusion.eigh %a : (!m) -> (!w, !m, !info)
  return %w : !w
}

// Squares do not depend on the vectors' signs.
func.func @eigenvectors(%x: !m) -> !m {
  %a = call @gram(%x) : (!m) -> !m
  %w, %v, %info = fusion.eigh %a {lower} : (!m) -> (!w, !m, !info)
  %squares = arith.mulf %v, %v : !m
  %scales = fusion.broadcast %w dims [0, 2] : (!w) -> !m
  %y = arith.mulf %squares, %scales : !m
  return %y : !m
}

func.func @singular_values(%a: !tall, %b: !wide) -> !s {
  %of_a, %a_info = fusion.singular_values %a : (!tall) -> (!s, !info)
  %of_b, %u, %vh, %b_info = fusion.svd %b : (!wide) -> (!s, tensor<2x3x3xf64>, !wide, !info)
  %y = arith.mulf %of_a, %of_b : !s
  return %y : !s
}

func.func @second_derivative(%x: !m, %dy: !m) -> !m {
  %l, %dl = fusion.vjp @cholesky_lower(%x) cotangents(%dy) wrt [0] : (!m, !m) -> (!m, !m)
  %v, %dv = fusion.vjp @eigenvectors(%x) cotangents(%dy) wrt [0] : (!m, !m) -> (!m, !m)
  %y = arith.addf %dl, %dv : !m
  return %y : !m
}
