// RUN: fusion-opt %s --fusion-compile=arch=avx2 | FileCheck %s
// RUN: fusion-opt %s --fusion-compile=arch=avx2 --fusion-lower-to-cpu | FileCheck %s --check-prefix=LOOPS

// CHECK: fusion.target = #fusion.cpu_target<arch = "avx2">

// A row of any length is read in whole vectors, and a last masked one.
// CHECK: #fusion.cpu_schedule<columns = 1001, lane_axis = column, lanes = 16, block_rows = 9, {{.*}} keeps_values = true>
// LOOPS: vector.load {{.*}} vector<16xf32>
// LOOPS: vector.maskedload
// LOOPS-NOT: vector.gather
func.func @odd_rows(%x: tensor<50x1001xf32>) -> tensor<50x1001xf32> {
  %0 = fusion.softmax %x : tensor<50x1001xf32>
  return %0 : tensor<50x1001xf32>
}

// A broadcast whose period is no multiple of the lanes gets rows, not gathers.
// CHECK: #fusion.cpu_schedule<columns = 1001, lane_axis = column, lanes = 16, block_rows = 9,
func.func @bias(%x: tensor<50x1001xf32>, %bias: tensor<1001xf32>) -> tensor<50x1001xf32> {
  %0 = fusion.broadcast %bias dims [1] : (tensor<1001xf32>) -> tensor<50x1001xf32>
  %1 = arith.addf %x, %0 : tensor<50x1001xf32>
  return %1 : tensor<50x1001xf32>
}

// CHECK: #fusion.cpu_schedule<columns = 512, lane_axis = column, lanes = 16, {{.*}} tile_rows = 256,
// LOOPS: vector.shuffle {{.*}} : vector<64xi8>, vector<64xi8>
func.func @transpose(%x: tensor<256x512xi8>) -> tensor<512x256xi8> {
  %0 = fusion.transpose %x perm [1, 0] : (tensor<256x512xi8>) -> tensor<512x256xi8>
  return %0 : tensor<512x256xi8>
}

// CHECK: #fusion.cpu_schedule<columns = 512, lane_axis = column, lanes = 8, block_rows = 128,
// CHECK: #fusion.cpu_schedule<columns = 32, lane_axis = row, lanes = 8,
func.func @column_sums(%x: tensor<4096x512xf64>) -> tensor<512xf64> {
  %0 = fusion.reduce sum %x axes [0] : (tensor<4096x512xf64>) -> tensor<512xf64>
  return %0 : tensor<512xf64>
}
