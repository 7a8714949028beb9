// RUN: fusion-opt %s --fusion-compile=arch=avx2 --fusion-lower-to-cpu=arch=avx2 \
// RUN:   | FileCheck %s

// A row of any length is read in whole vectors, and a last masked one.
// CHECK: "row-resident: 50 rows x 1001 columns, 16 lanes, 6 blocks, keeps 1 value"
// CHECK: vector.load {{.*}} vector<16xf32>
// CHECK: vector.maskedload
// CHECK-NOT: vector.gather
func.func @odd_rows(%x: tensor<50x1001xf32>) -> tensor<50x1001xf32> {
  %0 = fusion.softmax %x : tensor<50x1001xf32>
  return %0 : tensor<50x1001xf32>
}

// A broadcast whose period is no multiple of the lanes gets rows, not gathers.
// CHECK: "pointwise: 50 rows x 1001 columns, 16 lanes, 6 blocks"
func.func @bias(%x: tensor<50x1001xf32>, %bias: tensor<1001xf32>) -> tensor<50x1001xf32> {
  %0 = fusion.broadcast %bias dims [1] : (tensor<1001xf32>) -> tensor<50x1001xf32>
  %1 = arith.addf %x, %0 : tensor<50x1001xf32>
  return %1 : tensor<50x1001xf32>
}

// CHECK: "pointwise, transposing {{[0-9]+}} x 512 tiles: 256 rows x 512 columns, 16 lanes,
// CHECK: vector.shuffle {{.*}} : vector<64xi8>, vector<64xi8>
func.func @transpose(%x: tensor<256x512xi8>) -> tensor<512x256xi8> {
  %0 = fusion.transpose %x perm [1, 0] : (tensor<256x512xi8>) -> tensor<512x256xi8>
  return %0 : tensor<512x256xi8>
}

// CHECK: "column: 4096 rows x 512 columns, 8 lanes, 32 blocks"
// CHECK: "row-resident, strided: 512 rows x 32 columns, 8 lanes,
func.func @column_sums(%x: tensor<4096x512xf64>) -> tensor<512xf64> {
  %0 = fusion.reduce sum %x axes [0] : (tensor<4096x512xf64>) -> tensor<512xf64>
  return %0 : tensor<512xf64>
}
