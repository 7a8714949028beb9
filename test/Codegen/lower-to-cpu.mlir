// RUN: fusion-opt %s --fusion-compile=arch=avx512 --fusion-lower-to-cpu -o %t.mlir
// RUN: fusion-opt %t.mlir | FileCheck %s
// RUN: fusion-opt %t.mlir --fusion-expand-for-cpu | fusion-opt \
// RUN:   | FileCheck %s --check-prefix=EXPANDED
// RUN: not fusion-opt %s --fusion-compile --fusion-lower-to-cpu 2>&1 | FileCheck %s --check-prefix=GPU

// GPU: error: @main is compiled for a GPU; run --fusion-lower-to-gpu

!x = tensor<8192x1024xbf16>

// CHECK-LABEL: func.func @main
// CHECK-NEXT: %[[FIRST:.*]]:2 = fusion.launch @kernels::@softmax_max_kernel(%arg0) blocks 1024 threads {{[0-9]+}} scalars [8192, 8, 0, 1024]
// CHECK-NEXT: fusion.launch @kernels::@finish_max_kernel(%[[FIRST]]#1) blocks 1 threads 1
func.func @main(%x: !x) -> (!x, tensor<bf16>) {
  %0 = fusion.softmax %x : !x
  %1 = fusion.reduce max %0 axes [0, 1] : (!x) -> tensor<bf16>
  return %0, %1 : !x, tensor<bf16>
}

// CHECK: module @kernels
// CHECK: func.func @softmax_max_kernel(%[[X:[^:]*]]: memref<?xbf16>, %[[Y:[^:]*]]: memref<?xbf16>,
// The exponentials are computed once, and wait on the stack for the last pass.
// CHECK: %[[KEPT:.*]] = memref.alloca() : memref<32xvector<32xf32>>
// CHECK: memref.prefetch %[[X]]
// CHECK: vector.load %[[X]]{{.*}} vector<32xbf16>
// CHECK: %[[WEIGHT:.*]] = fusion.approx exp2
// CHECK: memref.store %[[WEIGHT]], %[[KEPT]]
// CHECK-NOT: fusion.approx exp2
// CHECK: memref.load %[[KEPT]]
// CHECK-NOT: fusion.approx exp2
// CHECK: vector.store %{{.*}}, %[[Y]]{{.*}} {nontemporal = true}

// EXPANDED: func.func @softmax_max_kernel(%{{[^:]*}}: memref<?xi16>, %[[Y:[^:]*]]: memref<?xi16>,
// EXPANDED-NOT: {{fusion\.approx|bf16}}
// EXPANDED: math.fma {{.*}} : vector<32xf32>
// EXPANDED-NOT: {{fusion\.approx|bf16}}
// EXPANDED: memref.extract_aligned_pointer_as_index %[[Y]]
// EXPANDED: vector.store %{{.*}}, %[[Y]]{{.*}} {alignment = 64 : i64, nontemporal = true}
// EXPANDED-NEXT: else
// EXPANDED-NEXT: vector.store %{{.*}}, %[[Y]]
