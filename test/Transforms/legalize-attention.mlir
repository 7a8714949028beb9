// RUN: fusion-opt %s --fusion-legalize-attention | FileCheck %s --check-prefixes=CHECK,SPLIT
// RUN: fusion-opt %s --fusion-legalize-attention=batch-invariant | FileCheck %s --check-prefixes=CHECK,WHOLE
// RUN: fusion-opt %s --fusion-compile | fusion-opt --fusion-lower-to-gpu | FileCheck %s --check-prefix=AGAIN
// RUN: fusion-opt %s --fusion-compile | sed 's/attention_tiles<queries = 16/attention_tiles<queries = 24/' \
// RUN:   | not fusion-opt --fusion-lower-to-gpu 2>&1 | FileCheck %s --check-prefix=EDITED

!q = tensor<1x8x1x64xf16>
!k = tensor<1x2x1000x64xf16>

// CHECK: %[[SCORES:.*]] = fusion.scores
// SPLIT: fusion.attend softmax %[[SCORES]] {{.*}}scale = 1.250000e-01{{.*}}split = 256{{.*}} -> tensor<4x1x8x1x64xf32>
// WHOLE: %[[SCALED:.*]] = arith.mulf %[[SCORES]],
// WHOLE: fusion.attend softmax %[[SCALED]] {{.*}} -> tensor<1x8x1x64xf32>
// AGAIN: attention on tensor cores: softmax and log_sum, 2 of 4 rows x 1000 keys in 4 parts
// EDITED: impossible schedule: a tile's sides must be 16, 32, 64 or 128
func.func @main(%q: !q, %k: !k, %v: !k) -> !q {
  %y, %lse = fusion.attention %q, %k, %v {causal} : (!q, !k, !k) -> (!q, tensor<1x8x1xf32>)
  return %y : !q
}
