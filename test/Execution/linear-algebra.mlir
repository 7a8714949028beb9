// REQUIRES: lapack

// More matrices than one call takes, and none.
// RUN: %run %s --check --entry=every_batched_routine --shape=16390x2x2
// RUN: %run %s --check --entry=every_batched_routine --shape=0x2x2

// RUN: %run %s --check --entry=spectra --shape=2x0x0 --shape=2x3x0
// RUN: %run %s --check --entry=spectra --shape=2x1x1 --shape=2x1x1
// RUN: %run %s --check --entry=spectra --shape=2x35x35 --shape=2x4x35
// RUN: not %run %s --check --entry=close_values | FileCheck %s --check-prefix=SENSITIVE
// SENSITIVE-COUNT-2: check: result{{[01]}} is inconclusive
// RUN: %run %s --check --entry=no_rows_or_reflectors
// RUN: %run %s --check --entry=solves
// RUN: %run %s --check --entry=in_place
// RUN: %run %s --check --entry=depends_on_phases > %t || true
// RUN: FileCheck %s --check-prefix=PHASES < %t
// PHASES-COUNT-2: check: result{{[01]}} {{matches|is inconclusive}}
// RUN: %run %s --entry=singular | FileCheck %s --check-prefix=SINGULAR
// RUN: %run %s --entry=repeated_values | FileCheck %s --check-prefix=REPEATED

!small = tensor<?x2x2xf32>
!pair = tensor<?x2xf32>
!info = tensor<?xi32>

func.func @every_batched_routine(%a: !small) -> (!small, !info, !small, tensor<?x2xi32>, !small, !pair, !pair) {
  %l, %l_info = fusion.cholesky %a {lower} : (!small) -> (!small, !info)
  %lu, %pivots, %lu_info = fusion.lu %a : (!small) -> (!small, tensor<?x2xi32>, !info)
  %x = fusion.triangular_solve %a, %a {unit_diagonal} : (!small, !small) -> !small
  %w, %v, %w_info = fusion.eigh %a : (!small) -> (!pair, !small, !info)
  %s, %s_info = fusion.singular_values %a : (!small) -> (!pair, !info)
  return %l, %l_info, %lu, %pivots, %x, %w, %s : !small, !info, !small, tensor<?x2xi32>, !small, !pair, !pair
}

!any = tensor<?x?x?xf64>
!values = tensor<?x?xf64>

func.func @spectra(%a: !any, %b: !any) -> (!values, !info, !values, !info) {
  %w, %v, %w_info = fusion.eigh %a {lower} : (!any) -> (!values, !any, !info)
  %s, %s_info = fusion.singular_values %b : (!any) -> (!values, !info)
  return %w, %w_info, %s, %s_info : !values, !info, !values, !info
}

!z = tensor<2x3x3xcomplex<f32>>
!flat = tensor<2x0x3xcomplex<f32>>

func.func @no_rows_or_reflectors(%a: !flat, %r: !z, %tau: tensor<2x0xcomplex<f32>>)
    -> (!z, !z, !flat, tensor<2xi32>) {
  %s, %u, %vh, %s_info = fusion.svd %a {full_matrices}
      : (!flat) -> (tensor<2x0xf32>, tensor<2x0x0xcomplex<f32>>, !z, tensor<2xi32>)
  %q, %q_info = fusion.householder_product %r, %tau
      : (!z, tensor<2x0xcomplex<f32>>) -> (!z, tensor<2xi32>)
  %lu, %pivots, %info = fusion.lu %a : (!flat) -> (!flat, tensor<2x0xi32>, tensor<2xi32>)
  return %vh, %q, %lu, %info : !z, !z, !flat, tensor<2xi32>
}

!tall = tensor<2x3x2xcomplex<f32>>
!wide = tensor<2x2x3xcomplex<f32>>

func.func @solves(%a: !z, %b: !tall, %c: !wide) -> (!tall, !tall, !tall, !wide, !wide, !wide) {
  %0 = fusion.triangular_solve %a, %b {left_side, unit_diagonal} : (!z, !tall) -> !tall
  %1 = fusion.triangular_solve %a, %b {left_side, lower, transpose} : (!z, !tall) -> !tall
  %2 = fusion.triangular_solve %a, %b {left_side, transpose, conjugate} : (!z, !tall) -> !tall
  %3 = fusion.triangular_solve %a, %c {lower} : (!z, !wide) -> !wide
  %4 = fusion.triangular_solve %a, %c {transpose, unit_diagonal} : (!z, !wide) -> !wide
  %5 = fusion.triangular_solve %a, %c {lower, transpose, conjugate} : (!z, !wide) -> !wide
  return %0, %1, %2, %3, %4, %5 : !tall, !tall, !tall, !wide, !wide, !wide
}

!m = tensor<4x4xf32>

// The first solve must not write over its own triangle, nor the third over %x.
func.func @in_place(%a: !m {fusion.donate = 0}, %b: !m {fusion.donate = 2}) -> (!m, !m, !m) {
  %y = fusion.triangular_solve %a, %b {unit_diagonal} : (!m, !m) -> !m
  %x = fusion.triangular_solve %b, %a {unit_diagonal, lower} : (!m, !m) -> !m
  %z = fusion.triangular_solve %y, %x {unit_diagonal} : (!m, !m) -> !m
  return %y, %x, %z : !m, !m, !m
}

!large = tensor<96x96xf32>

// So many values lie close enough together for their vectors to be sensitive.
func.func @close_values(%a: !large) -> (!large, !large) {
  %s, %u, %vh, %info = fusion.svd %a : (!large) -> (tensor<96xf32>, !large, !large, tensor<i32>)
  return %u, %vh : !large, !large
}

// The check cannot know these values' signs, and must not cry wolf.
func.func @depends_on_phases(%a: !tall) -> (!z, tensor<2x2x2xcomplex<f32>>) {
  %s, %u, %vh, %info = fusion.svd %a {full_matrices}
      : (!tall) -> (tensor<2x2xf32>, !z, tensor<2x2x2xcomplex<f32>>, tensor<2xi32>)
  %ut = fusion.transpose %u perm [0, 2, 1] : (!z) -> !z
  return %ut, %vh : !z, tensor<2x2x2xcomplex<f32>>
}

// SINGULAR: result0 {{.*}}2, 0, 1
// SINGULAR: result1 {{.*}}2, 0, 0
func.func @singular() -> (tensor<3xi32>, tensor<3xi32>) {
  %a = arith.constant dense<[[[1.0, 2.0], [2.0, 4.0]], [[4.0, 2.0], [2.0, 5.0]],
                             [[-1.0, 0.0], [0.0, 1.0]]]> : tensor<3x2x2xf32>
  %l, %l_info = fusion.cholesky %a : (tensor<3x2x2xf32>) -> (tensor<3x2x2xf32>, tensor<3xi32>)
  %lu, %pivots, %lu_info = fusion.lu %a
      : (tensor<3x2x2xf32>) -> (tensor<3x2x2xf32>, tensor<3x2xi32>, tensor<3xi32>)
  return %l_info, %lu_info : tensor<3xi32>, tensor<3xi32>
}

!square = tensor<2x2xf64>
!two = tensor<2xf64>

func.func private @both_spectra(%a: !square) -> (!two, !square) {
  %w, %v, %w_info = fusion.eigh %a : (!square) -> (!two, !square, tensor<i32>)
  %s, %s_info = fusion.singular_values %a : (!square) -> (!two, tensor<i32>)
  %products = arith.mulf %w, %s : !two
  return %products, %v : !two, !square
}

// The vectors get a cotangent of zeros, as they do from a framework.
// REPEATED: result0 {{.*}}[6, 0, 0, 6]
func.func @repeated_values() -> !square {
  %a = arith.constant dense<[[3.0, 0.0], [0.0, 3.0]]> : !square
  %ones = arith.constant dense<1.0> : !two
  %zeros = arith.constant dense<0.0> : !square
  %y, %v, %da = fusion.vjp @both_spectra(%a) cotangents(%ones, %zeros) wrt [0]
      : (!square, !two, !square) -> (!two, !square, !square)
  return %da : !square
}

// The kernel that fills the library's operand already writes to the donated buffer.
// RUN: %run %s --entry=donated --check
func.func @donated(%a: tensor<8x8xf32>, %b: tensor<8x4xf32> {fusion.donate = 0}) -> tensor<8x4xf32> {
  %negated = arith.negf %b : tensor<8x4xf32>
  %x = fusion.triangular_solve %a, %negated {left_side, unit_diagonal}
      : (tensor<8x8xf32>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return %x : tensor<8x4xf32>
}
