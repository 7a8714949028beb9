// RUN: fusion-opt %s --split-input-file --verify-diagnostics --fusion-decompose \
// RUN:   --fusion-legalize-linalg --fusion-simplify | FileCheck %s --implicit-check-not=fusion.transpose

// The transposed problems need no copies.
// CHECK-LABEL: @factor_and_solve
// CHECK: fusion.lapack potrf %arg0 :
// CHECK: fusion.lapack trsm %arg1, %{{.*}} :
!m = tensor<2x4x4xf32>
!b = tensor<2x4x3xf32>
func.func @factor_and_solve(%a: !m, %b: !b) -> !b {
  %l, %info = fusion.cholesky %a {lower} : (!m) -> (!m, tensor<2xi32>)
  %x = fusion.triangular_solve %l, %b {left_side, lower} : (!m, !b) -> !b
  return %x : !b
}

// -----

// The two transposes between the calls cancel, for complex matrices too.
// CHECK-LABEL: @qr
// CHECK: fusion.transpose
// CHECK: fusion.lapack geqrf
// CHECK: fusion.lapack orgqr
// CHECK: fusion.transpose
!z = tensor<5x3xcomplex<f32>>
!tau = tensor<3xcomplex<f32>>
func.func @qr(%a: !z) -> !z {
  %r, %tau, %r_info = fusion.geqrf %a : (!z) -> (!z, !tau, tensor<i32>)
  %q, %q_info = fusion.householder_product %r, %tau : (!z, !tau) -> (!z, tensor<i32>)
  return %q : !z
}

// -----

// CHECK-LABEL: @unused_vectors
// CHECK: fusion.lapack syevj %{{.*}} {lower} :
!m = tensor<4x4xf32>
func.func @unused_vectors(%a: !m) -> tensor<4xf32> {
  %w, %v, %info = fusion.eigh %a : (!m) -> (tensor<4xf32>, !m, tensor<i32>)
  return %w : tensor<4xf32>
}

// -----

// CHECK-LABEL: @wide_svd_serves_the_values_too
// CHECK: fusion.lapack gesvd %{{.*}} {vectors} :
// CHECK-NOT: fusion.lapack
!a = tensor<3x40xf32>
!s = tensor<3xf32>
func.func @wide_svd_serves_the_values_too(%a: !a) -> (!s, !a) {
  %values, %values_info = fusion.singular_values %a : (!a) -> (!s, tensor<i32>)
  %s, %u, %vh, %info = fusion.svd %a : (!a) -> (!s, tensor<3x3xf32>, !a, tensor<i32>)
  return %values, %vh : !s, !a
}

// -----

!m = tensor<40000x40000xf32>
func.func @too_large(%a: !m) -> !m {
  // expected-error @below {{has 1600000000 elements, but the libraries take at most 1000000000}}
  %l, %info = fusion.cholesky %a : (!m) -> (!m, tensor<i32>)
  return %l : !m
}
