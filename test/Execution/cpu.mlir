// Sizes at which a CPU's schedules and tiles change. Each result must have the
// same bits for any number of threads.
// REQUIRES: cpu

// DEFINE: %{flags} =
// DEFINE: %{check} = %run %s %{flags} --threads=1 --check --output=%t.1 && \
// DEFINE:   %run %s %{flags} --threads=2 --output=%t.2 && diff %t.1 %t.2 && \
// DEFINE:   %run %s %{flags} --threads=7 --output=%t.7 && diff %t.1 %t.7

!x = tensor<?x?xf32>
!row = tensor<?xf32>

// REDEFINE: %{flags} = --entry=sums --shape=1000x333
// RUN: %{check}
// REDEFINE: %{flags} = --entry=sums --shape=3x300001
// RUN: %{check}
// REDEFINE: %{flags} = --entry=sums --shape=100003x3
// RUN: %{check}
func.func @sums(%x: !x) -> (!row, !row, tensor<f32>) {
  %0 = math.exp %x : !x
  %1 = fusion.reduce sum %0 axes [0] : (!x) -> !row
  %2 = fusion.reduce sum %0 axes [1] : (!x) -> !row
  %3 = fusion.reduce sum %0 axes [0, 1] : (!x) -> tensor<f32>
  return %1, %2, %3 : !row, !row, tensor<f32>
}

// The first is large enough to bypass the cache.
// REDEFINE: %{flags} = --entry=transposes --shape=1088x2304
// RUN: %{check}
// REDEFINE: %{flags} = --entry=transposes --shape=203x4099
// RUN: %{check}
func.func @transposes(%x: !x) -> (!x, tensor<?x?xf8E4M3FN>, tensor<?x?xbf16>) {
  %0 = arith.truncf %x : !x to tensor<?x?xf8E4M3FN>
  %1 = arith.truncf %x : !x to tensor<?x?xbf16>
  %2 = fusion.transpose %x perm [1, 0] : (!x) -> !x
  %3 = fusion.transpose %0 perm [1, 0] : (tensor<?x?xf8E4M3FN>) -> tensor<?x?xf8E4M3FN>
  return %2, %3, %1 : !x, tensor<?x?xf8E4M3FN>, tensor<?x?xbf16>
}

!half = tensor<?x?x?xbf16>
!single = tensor<?x?x?xf32>
!double = tensor<?x?x?xf64>

// REDEFINE: %{flags} = --entry=dots --shape=1x131x1100 --shape=1x1100x97 --shape=1x131x97
// RUN: %{check}
// REDEFINE: %{flags} = --entry=dots --shape=45x40x9 --shape=45x9x50 --shape=45x40x50
// RUN: %{check}
func.func @dots(%a: !half, %b: !half, %c: !half) -> (!half, !single, !double) {
  %0 = fusion.dot %a, %b batch [0] x [0] contract [2] x [1] : (!half, !half) -> !half
  %1 = arith.addf %0, %c : !half
  %wide = arith.extf %a : !half to !single
  %2 = fusion.dot %wide, %b batch [0] x [0] contract [2] x [1] : (!single, !half) -> !single
  %3 = fusion.dot %b, %a batch [0] x [0] contract [1] x [2] : (!half, !half) -> !double
  return %1, %2, %3 : !half, !single, !double
}
