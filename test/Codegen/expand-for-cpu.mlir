// RUN: fusion-opt %s --fusion-compile=arch=avx2 --fusion-lower-to-cpu=arch=avx2 \
// RUN:   --fusion-expand-for-cpu=arch=avx2 | FileCheck %s

// A long chain runs in strips of 16 slots, and its stages meet on the stack.
// CHECK: func.func @tanh_kernel(%[[X:[^:]*]]: memref<?xf32>, %[[Y:[^:]*]]: memref<?xf32>,
// CHECK: memref.alloca() : memref<16xvector<16xf32>>
// CHECK: vector.load %[[X]]
// CHECK: memref.store
// CHECK: scf.for
// CHECK: memref.load
// CHECK: vector.store %{{.*}}, %[[Y]]
func.func @chain(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = math.tanh %x : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// AVX2 masks no bytes, and no divisor may be 0 or -1.
// CHECK-LABEL: func.func @divsi_kernel(
// CHECK-NOT: vector.masked
// CHECK: %[[DIVISOR:.*]] = arith.select {{.*}} vector<8xi8>
// CHECK-NEXT: arith.divsi %{{.*}}, %[[DIVISOR]]
// CHECK-NOT: vector.masked
func.func @guards(%a: tensor<7xi8>, %b: tensor<7xi8>) -> tensor<7xi8> {
  %0 = arith.divsi %a, %b : tensor<7xi8>
  return %0 : tensor<7xi8>
}
