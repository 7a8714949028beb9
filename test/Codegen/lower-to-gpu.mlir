// RUN: fusion-opt %s --fusion-compile --fusion-lower-to-gpu | fusion-opt | FileCheck %s
// RUN: not fusion-opt %s --fusion-compile=sms=1 --fusion-lower-to-gpu=sms=2 2>&1 | FileCheck %s --check-prefix=SMS
// RUN: not fusion-opt %s --fusion-compile --fusion-lower-to-gpu=arch=sm_80 2>&1 | FileCheck %s --check-prefix=ARCH

// SMS: error: this program's fusion.target has 1 multiprocessors, so it cannot be compiled for 2
// ARCH: error: this program's fusion.target is sm_90, so it cannot be compiled for sm_80

!x = tensor<4096x1024xbf16>

// CHECK-LABEL: func.func @main
// CHECK-NEXT: %[[FIRST:.*]]:2 = fusion.launch @kernels::@softmax_max_kernel(%arg0) blocks 512 threads 256 scalars [4096]
// CHECK-NEXT: fusion.launch @kernels::@finish_max_kernel(%[[FIRST]]#1) blocks 1
func.func @main(%x: !x) -> (!x, tensor<bf16>) {
  %0 = fusion.softmax %x : !x
  %1 = fusion.reduce max %0 axes [0, 1] : (!x) -> tensor<bf16>
  return %0, %1 : !x, tensor<bf16>
}

// CHECK: gpu.module @kernels
// CHECK: gpu.func @softmax_max_kernel(%[[X:[^:]*]]: memref<?xbf16>, %[[Y:[^:]*]]: memref<?xbf16>,
// The row is read once, into registers.
// CHECK: memref.alloca() : memref<4xvector<8xbf16>>
// CHECK: vector.load %[[X]]{{.*}} vector<8xbf16>
// CHECK-NOT: vector.load %[[X]]
// CHECK: gpu.subgroup_reduce maximumf %{{.*}} cluster(size = 32)
// CHECK-NOT: vector.load %[[X]]
// CHECK: gpu.subgroup_reduce add
// CHECK-NOT: vector.load %[[X]]
// CHECK: vector.store %{{.*}}, %[[Y]]{{.*}} vector<8xbf16>
