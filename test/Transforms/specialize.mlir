// RUN: fusion-opt %s --fusion-specialize=shapes=6x10x8,8 | FileCheck %s
// RUN: not fusion-opt %s --fusion-specialize=shapes=6x10x8,4 2>&1 | FileCheck %s --check-prefix=CONFLICT
// RUN: not fusion-opt %s --fusion-specialize=shapes=6x10x9,9 2>&1 | FileCheck %s --check-prefix=STATIC
// RUN: not fusion-opt %s --fusion-specialize=shapes=6x10x8 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not fusion-opt %s --fusion-specialize=shapes=6x10x8,8,1 2>&1 | FileCheck %s --check-prefix=SPARE
// RUN: not fusion-opt %s --fusion-specialize=shapes=6xtenx8,8 2>&1 | FileCheck %s --check-prefix=SYNTAX
// RUN: not fusion-opt %s --fusion-specialize=entry=absent 2>&1 | FileCheck %s --check-prefix=ENTRY

// STATIC: error: argument 0 is 'tensor<?x?x8xf32>', but was given the shape [6, 10, 9]
// MISSING: error: argument 1 is 'tensor<?xf32>', but no shape was given for it
// SPARE: error: 3 shapes were given, but @main has 2 arguments with a '?'
// SYNTAX: was given '6xtenx8', which is not a shape such as 8x768
// ENTRY: error: found no function @absent; name one of @main

// CHECK-NOT: func.func private
func.func private @scale(%x: tensor<?x8xf32>, %gamma: tensor<?xf32>) -> tensor<?x8xf32> {
  // CONFLICT: :[[@LINE+1]]:{{.*}} error: 'fusion.broadcast' op operand axis 0 has size 4, but needs 1 or 8
  %0 = fusion.broadcast %gamma like %x dims [1] : (tensor<?xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
  %1 = arith.mulf %x, %0 : tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}

// CHECK: func.func @main(%{{.*}}: tensor<6x10x8xf32>, %{{.*}}: tensor<8xf32>)
// CHECK-SAME: -> (tensor<60x8xf32>, tensor<6x10x2x4xf32>, tensor<6x10x8xi1>)
func.func @main(%x: tensor<?x?x8xf32>, %gamma: tensor<?xf32>)
    -> (tensor<?x8xf32>, tensor<?x?x2x4xf32>, tensor<?x?x8xi1>) {
  // One '?' follows from the count.
  // CHECK: fusion.reshape %{{.*}} -> tensor<60x8xf32>
  %rows = fusion.reshape %x : (tensor<?x?x8xf32>) -> tensor<?x8xf32>
  // CHECK-NOT: call
  // CHECK: arith.mulf %{{.*}} : tensor<60x8xf32>
  // CONFLICT: :[[@LINE+1]]:{{.*}} note: called from
  %scaled = call @scale(%rows, %gamma) : (tensor<?x8xf32>, tensor<?xf32>) -> tensor<?x8xf32>
  // Several take the operand's, in order.
  // CHECK: fusion.reshape %{{.*}} -> tensor<6x10x2x4xf32>
  %pairs = fusion.reshape %x : (tensor<?x?x8xf32>) -> tensor<?x?x2x4xf32>
  // Upstream's folder would make an invalid constant of this.
  // CHECK: arith.cmpi eq, %{{.*}} : tensor<6x10x8xi32>
  %i = fusion.iota like %x axis 0 : (tensor<?x?x8xf32>) -> tensor<?x?x8xi32>
  %same = arith.cmpi eq, %i, %i : tensor<?x?x8xi32>
  return %scaled, %pairs, %same : tensor<?x8xf32>, tensor<?x?x2x4xf32>, tensor<?x?x8xi1>
}
