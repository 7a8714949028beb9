// DEFINE: %{norm} = %s --entry=norm --shape=0..4096x1..2000 --shape=1..2000

// RUN: fusion-run %{norm} --device=cpu --at=3x5,5 --at=0x5,5 --explain | FileCheck %s
// CHECK:      variant 0: %x is n0 x n1, %gamma is n1, with n0 in 1..4096 and n1 in 1..2000
// CHECK-NEXT: variant 1: %x is 0 x n1, %gamma is n1, with n1 in 1..2000
// CHECK:      at 3x5,5: variant 0 of 2
// CHECK:      schedule {{.*}} n0 rows x n1 columns
// CHECK:      result0 tensor<3x5xf32>
// CHECK:      at 0x5,5: variant 1 of 2

// RUN: fusion-run %{norm} --device=sim --plan-only --at=3x5,5 --report=- | FileCheck %s --check-prefix=REPORT
// REPORT-DAG: "bytes": 140,
// REPORT-DAG: "variants":

// DEFINE: %{refuse} = not fusion-run %{norm} --device=cpu
// RUN: rm -f %t.out
// RUN: %{refuse} --at=4097x5,5 --output=%t.out 2>&1 | FileCheck %s --check-prefix=LARGE
// RUN: not ls %t.out
// LARGE: argument 0 (%x) has the size 4097 on axis 0, but the program is compiled for 0..4096
// RUN: %{refuse} --at=3x5,6 2>&1 | FileCheck %s --check-prefix=UNEQUAL
// UNEQUAL: argument 1 (%gamma) has the size 6 on axis 0, but beside the other sizes the program needs 5
// RUN: %{refuse} --at=3x5 2>&1 | FileCheck %s --check-prefix=FEW
// FEW: a run has 1 shape, but 2 arguments have a size that is not fixed
// RUN: not fusion-run %s --entry=norm --shape=9..3x5 --shape=5 2>&1 | FileCheck %s --check-prefix=BACKWARD
// BACKWARD: was given '9..3x5', which is not a shape such as 8x768 or 1..4096x768
// RUN: not fusion-run %s --entry=norm --shape=3x1..4 --shape=5..9 2>&1 | FileCheck %s --check-prefix=APART

// The passes' output, with its ranges, is a program like any other.
// RUN: fusion-opt %s --fusion-compile='entry=norm shapes=1..64x8,8' -o %t.mlir
// RUN: FileCheck %s --check-prefix=IR < %t.mlir
// RUN: fusion-run %t.mlir --device=sim --at=5x8 --output=%t.found
// RUN: fusion-run %s --entry=norm --shape=5x8 --shape=8 --device=sim --output=%t.expected
// RUN: cmp %t.found %t.expected
// IR: #fusion.sizes<n0[1, 64]>

// Neither end of a range is in the kernel's text.
// RUN: fusion-translate %s --entry=norm --shape=1..777x8 --shape=8 --emit=cuda \
// RUN:   | FileCheck %s --check-prefix=CUDA --implicit-check-not=777 --implicit-check-not=__global__
// CUDA: __global__

!x = tensor<?x?xf32>
!v = tensor<?xf32>

func.func @norm(%x: !x, %gamma: !v) -> !x {
  // APART: :[[@LINE+1]]:{{.*}} needs the size n1[1, 4] to be n2[5, 9]
  %y, %rstd = fusion.rms_norm %x, %gamma : (!x, !v) -> (!x, !v)
  return %y : !x
}

// RUN: fusion-run %s --entry=factor --shape=2..3x2..3 --device=sim --plan-only --explain \
// RUN:   | FileCheck %s --check-prefix=PINNED
// RUN: not fusion-run %s --entry=factor --shape=1..999x1..999 --device=sim --plan-only 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MANY
func.func @factor(%a: !x) -> !x {
  // PINNED: n0 = 3 has a compilation of its own: cholesky at ranges.mlir:[[@LINE+2]] chooses its routine
  // MANY: :[[@LINE+1]]:{{.*}} each size in 1..999 would need a compilation of its own
  %l, %info = fusion.cholesky %a : (!x) -> (!x, tensor<i32>)
  return %l : !x
}
