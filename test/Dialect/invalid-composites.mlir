// RUN: fusion-opt %s --split-input-file --verify-diagnostics

func.func @gamma_too_short(%x: tensor<4x8xf32>, %g: tensor<6xf32>) {
  // expected-error @below {{gamma has 6 elements, but axis 1 of the input has 8}}
  %0:2 = fusion.rms_norm %x, %g : (tensor<4x8xf32>, tensor<6xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

func.func @beta_of_rank_two(%x: tensor<4x8xf32>, %v: tensor<8xf32>) {
  // expected-error @below {{beta has rank 2, but needs rank 1}}
  %0:3 = fusion.layer_norm %x, %v, %x : (tensor<4x8xf32>, tensor<8xf32>, tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func @three_weights(%x: tensor<4x8xf32>, %v: tensor<8xf32>) {
  // expected-error @below {{has 3 weights, but takes at most gamma and beta}}
  %0:3 = fusion.layer_norm %x, %v, %v, %v : (tensor<4x8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}

// -----

func.func @narrow_statistics(%x: tensor<4x8xf32>) {
  // expected-error @below {{mean has element type 'bf16', but needs 'f32'}}
  %0:3 = fusion.layer_norm %x : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xbf16>, tensor<4xf32>)
  return
}

// -----

func.func @statistics_of_the_wrong_axis(%x: tensor<4x8xf32>) {
  // expected-error @below {{result 1 has shape [4], but the operands give [8]}}
  %0:2 = fusion.rms_norm %x {axis = 0} : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

func.func @negative_epsilon(%x: tensor<4x8xf32>) {
  // expected-error @below {{epsilon is -1.000000e+00, but must be finite and not negative}}
  %0:2 = fusion.rms_norm %x {epsilon = -1.0} : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

func.func @misspelled_attribute(%x: tensor<4x8xf32>) {
  // expected-error @below {{has the attribute 'eps', but takes only axis, epsilon, zero_centered_gamma}}
  %0:2 = fusion.rms_norm %x {eps = 1.0} : (tensor<4x8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>)
  return
}

// -----

func.func @attribute_where_none_is_taken(%x: tensor<4x8xf32>) {
  // expected-error @below {{has the attribute 'axis', but takes none}}
  %0 = fusion.sign %x {axis = 1} : tensor<4x8xf32>
  return
}

// -----

func.func @softmax_of_a_scalar(%x: tensor<f32>) {
  // expected-error @below {{needs a tensor with an axis, but 'tensor<f32>' has rank 0}}
  %0 = fusion.softmax %x : tensor<f32>
  return
}

// -----

func.func @activation_of_fp8(%x: tensor<8xf8E5M2>) {
  // expected-error @below {{must be a ranked tensor of f64, f32, f16 or bf16, but got 'tensor<8xf8E5M2>'}}
  %0 = fusion.activation relu %x : tensor<8xf8E5M2>
  return
}

// -----

func.func @unknown_activation(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected string or keyword containing one of the following enum values}}
  %0 = fusion.activation swish %x : tensor<4x8xf32>
  return
}

// -----

func.func @gate_without_pairs(%x: tensor<4x8xf32>) {
  // expected-error @below {{operand has shape [4, 8], but needs [..., 2, n]}}
  %0 = fusion.gated_activation silu %x : (tensor<4x8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @softplus_with_no_slope(%x: tensor<4x8xf32>) {
  // expected-error @below {{beta is 0.000000e+00, but must be finite and not 0}}
  %0 = fusion.softplus %x {beta = 0.0} : tensor<4x8xf32>
  return
}

// -----

func.func @gates_of_different_shapes(%v: tensor<8xf32>, %w: tensor<4xf32>) {
  // expected-error @below {{operand 2 has shape [4], but the operands before it have [8]}}
  %0:2 = fusion.lstm_cell %v, %v, %w, %v, %v : (tensor<8xf32>, tensor<8xf32>, tensor<4xf32>, tensor<8xf32>, tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
  return
}

// -----

func.func @dropout_without_p(%x: tensor<4x8xf32>, %s: tensor<2xi64>) {
  // expected-error @below {{has no probability, but needs the attribute p or a third operand}}
  %0:2 = fusion.dropout %x, %s : (tensor<4x8xf32>, tensor<2xi64>) -> (tensor<4x8xf32>, tensor<4x8xi1>)
  return
}

// -----

func.func @p_above_one(%x: tensor<4x8xf32>, %s: tensor<2xi64>) {
  // expected-error @below {{p is 1.500000e+00, but must be from 0 to 1}}
  %0:2 = fusion.dropout %x, %s {p = 1.5} : (tensor<4x8xf32>, tensor<2xi64>) -> (tensor<4x8xf32>, tensor<4x8xi1>)
  return
}

// -----

func.func @seed_without_offset(%x: tensor<4x8xf32>, %s: tensor<1xi64>) {
  // expected-error @below {{seed has shape [1], but needs [2]: a key and an offset}}
  %0:2 = fusion.dropout %x, %s {p = 0.5} : (tensor<4x8xf32>, tensor<1xi64>) -> (tensor<4x8xf32>, tensor<4x8xi1>)
  return
}

// -----

func.func @scale_that_is_no_scalar(%x: tensor<4x8xf32>, %v: tensor<8xf32>) {
  // expected-error @below {{operand #1 must be tensor<f32>, but got 'tensor<8xf32>'}}
  %0:2 = fusion.quantize %x, %v : (tensor<4x8xf32>, tensor<8xf32>) -> (tensor<4x8xf8E5M2>, tensor<f32>)
  return
}
