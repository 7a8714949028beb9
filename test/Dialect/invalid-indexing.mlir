// RUN: fusion-opt %s --split-input-file --verify-diagnostics

func.func @main(%x: tensor<4x6xf32>, %i: tensor<3xf32>) {
  // expected-error @below {{must be a ranked tensor of i32 or i64}}
  %0 = fusion.gather %x, %i axis 0 : (tensor<4x6xf32>, tensor<3xf32>) -> tensor<3x6xf32>
  return
}

// -----

func.func @main(%x: tensor<4x6xf32>, %i: tensor<3xi32>) {
  // expected-error @below {{[4, 3]}}
  %0 = fusion.gather %x, %i axis 1 : (tensor<4x6xf32>, tensor<3xi32>) -> tensor<3x6xf32>
  return
}

// -----

func.func @main(%x: tensor<4x6xf32>, %i: tensor<3x2xi32>) {
  // expected-error @below {{indices have shape [3, 2], but need [4, ?]}}
  %0 = fusion.gather_along %x, %i axis 1 : (tensor<4x6xf32>, tensor<3x2xi32>) -> tensor<3x2xf32>
  return
}

// -----

func.func @main(%x: tensor<4x6xf32>, %i: tensor<3xi32>) {
  // expected-error @below {{updates have shape [4, 6], but need [3, 6]}}
  %0 = fusion.scatter set %x, %i, %x axis 0 : (tensor<4x6xf32>, tensor<3xi32>, tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @main(%x: tensor<3xi1>, %i: tensor<3xi32>) {
  // expected-error @below {{cannot add 'i1'}}
  %0 = fusion.scatter add %x, %i, %x axis 0 : (tensor<3xi1>, tensor<3xi32>, tensor<3xi1>) -> tensor<3xi1>
  return
}

// -----

func.func @main(%x: tensor<4x0xf32>) {
  // expected-error @below {{axis 1 is empty}}
  %0 = fusion.argmax %x axis 1 : (tensor<4x0xf32>) -> tensor<4xi32>
  return
}

// -----

func.func @main(%x: tensor<3000000000xf32>) {
  // expected-error @below {{need a result of i64}}
  %0 = fusion.argmin %x axis 0 : (tensor<3000000000xf32>) -> tensor<i32>
  return
}

// -----

func.func @main(%x: tensor<3xi1>) {
  // expected-error @below {{cannot add i1}}
  %0 = fusion.cumsum %x axis 0 : tensor<3xi1>
  return
}

// -----

func.func @main(%x: tensor<3xi1>) {
  // expected-error @below {{prod needs floats or wider integers}}
  %0 = fusion.reduce prod %x axes [0] : (tensor<3xi1>) -> tensor<i1>
  return
}
