// RUN: fusion-opt %s --split-input-file --verify-diagnostics

func.func @not_a_matrix(%a: tensor<4xf32>) {
  // expected-error @below {{a has shape [4], but needs [..., rows, columns]}}
  %s, %info = fusion.singular_values %a : (tensor<4xf32>) -> (tensor<1xf32>, tensor<i32>)
  return
}

// -----

func.func @half_precision(%a: tensor<4x4xf16>) {
  // expected-error @below {{must be a ranked tensor of f32, f64, complex<f32> or complex<f64>}}
  %l, %info = fusion.cholesky %a : (tensor<4x4xf16>) -> (tensor<4x4xf16>, tensor<i32>)
  return
}

// -----

func.func @not_square(%a: tensor<4x3xf32>) {
  // expected-error @below {{a has 4 rows and 3 columns, but must be square}}
  %l, %info = fusion.cholesky %a : (tensor<4x3xf32>) -> (tensor<4x3xf32>, tensor<i32>)
  return
}

// -----

func.func @one_info_for_a_batch(%a: tensor<2x4x4xf32>) {
  // expected-error @below {{result 1 has shape [], but the operands give [2]}}
  %l, %info = fusion.cholesky %a : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<i32>)
  return
}

// -----

!z = tensor<4x4xcomplex<f64>>
func.func @narrow_eigenvalues(%a: !z) {
  // expected-error @below {{result 0 has element type 'f32', but needs 'f64'}}
  %w, %v, %info = fusion.eigh %a : (!z) -> (tensor<4xf32>, !z, tensor<i32>)
  return
}

// -----

!m = tensor<4x4xf32>
func.func @conjugate_alone(%a: !m) {
  // expected-error @below {{has conjugate, which needs transpose}}
  %x = fusion.triangular_solve %a, %a {conjugate} : (!m, !m) -> !m
  return
}

// -----

func.func @wrong_side(%a: tensor<4x4xf32>, %b: tensor<4x2xf32>) {
  // expected-error @below {{b has 2 columns, but needs 4, as a is on its right}}
  %x = fusion.triangular_solve %a, %b : (tensor<4x4xf32>, tensor<4x2xf32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @batches_differ(%a: tensor<2x4x4xf32>, %b: tensor<4x4xf32>) {
  // expected-error @below {{b has shape [4, 4], but needs the batch [2] and then two axes}}
  %x = fusion.triangular_solve %a, %b : (tensor<2x4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @wide_reflectors(%r: tensor<3x5xf32>, %tau: tensor<3xf32>) {
  // expected-error @below {{r has 3 rows and 5 columns, but must not be wide}}
  %q, %info = fusion.householder_product %r, %tau
      : (tensor<3x5xf32>, tensor<3xf32>) -> (tensor<3x5xf32>, tensor<i32>)
  return
}

// -----

func.func @too_many_reflectors(%r: tensor<5x3xf32>, %tau: tensor<4xf32>) {
  // expected-error @below {{tau has 4 reflectors, but r has only 3 columns}}
  %q, %info = fusion.householder_product %r, %tau
      : (tensor<5x3xf32>, tensor<4xf32>) -> (tensor<5x3xf32>, tensor<i32>)
  return
}

// -----

func.func @routine_lacks_an_operand(%a: tensor<4x4xf32>) {
  // expected-error @below {{has 1 operands, but trsm needs 2}}
  %x = fusion.lapack trsm %a : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @wide_gesvd(%a: tensor<5x3xf32>) {
  // expected-error @below {{has sizes that no library call takes}}
  %0:3 = fusion.lapack gesvd %a : (tensor<5x3xf32>) -> (tensor<5x3xf32>, tensor<3xf32>, tensor<i32>)
  return
}
