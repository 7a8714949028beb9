// RUN: fusion-opt %s --fusion-specialize --split-input-file --verify-diagnostics

func.func @op_outside_the_list(%v: tensor<8xf32>) {
  // expected-error @below {{'math.cbrt' op is not supported}}
  %0 = math.cbrt %v : tensor<8xf32>
  return
}

// -----

func.func @fast_math(%v: tensor<8xf32>) {
  // expected-error @below {{has fastmath<contract>, but needs no flags}}
  %0 = arith.addf %v, %v fastmath<contract> : tensor<8xf32>
  return
}

// -----

func.func @arithmetic_on_fp8(%q: tensor<8xf8E4M3FN>) {
  // expected-error @below {{found FP8, which has no arithmetic}}
  %0 = arith.addf %q, %q : tensor<8xf8E4M3FN>
  return
}

// -----

func.func @directed_rounding(%v: tensor<8xf32>) {
  // expected-error @below {{rounds upward, but needs to_nearest_even}}
  %0 = arith.truncf %v upward : tensor<8xf32> to tensor<8xf16>
  return
}

// -----

func.func @bare_scalar() {
  // expected-error @below {{found a value of type 'f32', but needs a plain ranked tensor}}
  %0 = arith.constant 1.0 : f32
  return
}

// -----

func.func @unknown_element_type(%x: tensor<8xi8>) {
  // expected-error @below {{found a value of type 'tensor<8xi24>', but needs elements of}}
  %0 = arith.extsi %x : tensor<8xi8> to tensor<8xi24>
  return
}

// -----

func.func @too_many_elements(%x: tensor<f32>) {
  // expected-error @below {{a tensor's sizes may multiply to at most 2^48}}
  %0 = fusion.broadcast %x dims [] : (tensor<f32>) -> tensor<1099511627776x1099511627776xf32>
  return
}

// -----

func.func @recursion() {
  // expected-error @below {{calls @recursion recursively}}
  call @recursion() : () -> ()
  return
}
