// RUN: fusion-opt %s --fusion-autodiff --split-input-file --verify-diagnostics

!v = tensor<4xf32>
!q = tensor<4xf8E4M3FN>

func.func private @f(%x: !v, %s: tensor<f32>) -> !v {
  // expected-error @below {{'fusion.quantize' has no gradient, but one is needed through it}}
  %0:2 = fusion.quantize %x, %s : (!v, tensor<f32>) -> (!q, tensor<f32>)
  %1 = fusion.transpose %0#0 perm [0] : (!q) -> !q
  %2 = fusion.dequantize %1, %s : (!q, tensor<f32>) -> !v
  return %2 : !v
}
func.func @through_quantize(%x: !v, %s: tensor<f32>) -> !v {
  %0:2 = fusion.vjp @f(%x, %s) cotangents(%x) wrt [0] : (!v, tensor<f32>, !v) -> (!v, !v)
  return %0#1 : !v
}

// -----

func.func private @f(tensor<4xf32>) -> tensor<4xf32>
func.func @no_scalar_to_seed(%x: tensor<4xf32>) {
  // expected-error @below {{has no cotangents, so the first result must be a float scalar, but it is 'tensor<4xf32>'}}
  %0:2 = fusion.vjp @f(%x) wrt [0] : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func private @f(tensor<i32>) -> tensor<f32>
func.func @gradient_of_integers(%x: tensor<i32>) {
  // expected-error @below {{wrt names argument 0, which is 'tensor<i32>', but gradients need}}
  %0:2 = fusion.vjp @f(%x) wrt [0] : (tensor<i32>) -> (tensor<f32>, tensor<i32>)
  return
}

// -----

func.func private @f(tensor<f32>) -> tensor<f32>
func.func @missing_argument(%x: tensor<f32>) {
  // expected-error @below {{wrt is [1], but needs distinct arguments, each below 1}}
  %0:2 = fusion.vjp @f(%x) wrt [1] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}

// -----

func.func private @f(tensor<f32>) -> tensor<f32>
func.func @cotangent_of_another_type(%x: tensor<f32>, %dy: tensor<f16>) {
  // expected-error @below {{cotangent 0 is 'tensor<f16>', but needs 'tensor<f32>'}}
  %0:2 = fusion.vjp @f(%x) cotangents(%dy) wrt [0] : (tensor<f32>, tensor<f16>) -> (tensor<f32>, tensor<f32>)
  return
}

// -----

func.func private @f(tensor<f32>) -> tensor<f32>
func.func @gradient_left_out(%x: tensor<f32>) {
  // expected-error @below {{has 1 results, but needs 2}}
  %0 = fusion.vjp @f(%x) wrt [0] : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @own_gradient(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{calls @own_gradient recursively}}
  %0:2 = fusion.vjp @own_gradient(%x) wrt [0] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return %0#1 : tensor<f32>
}

// -----

!m = tensor<16x16xf32>
!h = tensor<3x4xf32>
!s = tensor<3xf32>

func.func private @f(%x: !m, %h: !h, %s: !s) -> !m {
  %0 = fusion.fp8_dot %x, %x, %h, %s contract [1] x [0] : (!m, !m, !h, !s) -> !m
  // expected-error @below {{has state with 2 uses, but needs its only one}}
  %1 = fusion.fp8_dot %0, %x, %h, %s contract [1] x [0] : (!m, !m, !h, !s) -> !m
  return %1 : !m
}
func.func @shared_state(%x: !m, %h: !h, %s: !s) -> !h {
  %0:2 = fusion.vjp @f(%x, %h, %s) cotangents(%x) wrt [1] : (!m, !h, !s, !m) -> (!m, !h)
  return %0#1 : !h
}

// -----

!m = tensor<16x16xf32>
!h = tensor<3x4xf32>

func.func private @f(%x: !m, %h: !h) -> !m {
  %s = arith.constant dense<1.0> : tensor<3xf32>
  // expected-error @below {{has state that another op computes, but needs arguments of the differentiated function}}
  %0 = fusion.fp8_dot %x, %x, %h, %s contract [1] x [0] : (!m, !m, !h, tensor<3xf32>) -> !m
  return %0 : !m
}
func.func @computed_state(%x: !m, %h: !h) -> !m {
  %0:2 = fusion.vjp @f(%x, %h) cotangents(%x) wrt [0] : (!m, !h, !m) -> (!m, !m)
  return %0#1 : !m
}

// -----

func.func private @f(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{'fusion.kernel' has no gradient}}
  %0 = fusion.kernel "sin" -> tensor<f32> {
    %1 = math.sin %x : tensor<f32>
    fusion.yield %1 : tensor<f32>
  }
  return %0 : tensor<f32>
}
func.func @through_a_kernel(%x: tensor<f32>) -> tensor<f32> {
  %0:2 = fusion.vjp @f(%x) wrt [0] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return %0#1 : tensor<f32>
}

// -----

func.func private @f(%x: tensor<f32>) -> tensor<f32> {
  %0 = arith.bitcast %x : tensor<f32> to tensor<i32>
  %1 = arith.andi %0, %0 : tensor<i32>
  // expected-error @below {{'arith.bitcast' has no gradient}}
  %2 = arith.bitcast %1 : tensor<i32> to tensor<f32>
  return %2 : tensor<f32>
}
func.func @through_bits(%x: tensor<f32>) -> tensor<f32> {
  %0:2 = fusion.vjp @f(%x) wrt [0] : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return %0#1 : tensor<f32>
}

// -----

!m = tensor<2x2xf32>
func.func private @f(%a: !m) -> !m {
  // expected-error @below {{'fusion.lu' has no gradient}}
  %lu, %pivots, %info = fusion.lu %a : (!m) -> (!m, tensor<2xi32>, tensor<i32>)
  return %lu : !m
}
func.func @through_lu(%a: !m) -> !m {
  %0:2 = fusion.vjp @f(%a) cotangents(%a) wrt [0] : (!m, !m) -> (!m, !m)
  return %0#1 : !m
}

// -----

!m = tensor<2x2xf32>
func.func private @f(%a: !m) -> !m {
  // expected-error @below {{'fusion.svd' has no gradient}}
  %s, %u, %vh, %info = fusion.svd %a : (!m) -> (tensor<2xf32>, !m, !m, tensor<i32>)
  return %u : !m
}
func.func @through_singular_vectors(%a: !m) -> !m {
  %0:2 = fusion.vjp @f(%a) cotangents(%a) wrt [0] : (!m, !m) -> (!m, !m)
  return %0#1 : !m
}

// -----

!z = tensor<2x2xcomplex<f32>>
func.func private @f(%a: !z) -> !z {
  // expected-error @below {{'fusion.cholesky' has no gradient}}
  %u, %info = fusion.cholesky %a : (!z) -> (!z, tensor<i32>)
  return %u : !z
}
func.func @through_complex_cholesky(%a: !z) -> !z {
  %0:2 = fusion.vjp @f(%a) cotangents(%a) wrt [0] : (!z, !z) -> (!z, !z)
  return %0#1 : !z
}

// -----

!m = tensor<16x16xf32>

func.func private @f(%x: !m, %w: !m) -> !m {
  // expected-error @below {{has no gradient, but one is needed}}
  %0 = fusion.fp8_dot %x, %w contract [1] x [0] : (!m, !m) -> !m
  return %0 : !m
}
func.func private @dx(%x: !m, %w: !m, %dy: !m) -> !m {
  %0:2 = fusion.vjp @f(%x, %w) cotangents(%dy) wrt [0] : (!m, !m, !m) -> (!m, !m)
  return %0#1 : !m
}
func.func @second_derivative_of_fp8_dot(%x: !m, %w: !m, %dy: !m) -> !m {
  %0:2 = fusion.vjp @dx(%x, %w, %dy) cotangents(%dy) wrt [1] : (!m, !m, !m, !m) -> (!m, !m)
  return %0#1 : !m
}
