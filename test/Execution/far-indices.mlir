// Indices past 2^31 and 2^32. The large tensors are never stored, so the reference cannot
// run these; the expected values are worked out from the ops' definitions.
// RUN: %run %s --entry=positions | FileCheck %s --check-prefix=POSITIONS
// RUN: %run %s --entry=mask | FileCheck %s --check-prefix=MASK

!flat = tensor<34359738368xi64>
!rows = tensor<8x4294967296xi64>
!columns = tensor<4294967296x8xi64>

// POSITIONS: result0 tensor<4xi64> [2147483646, 2147483647, 2147483648, 2147483649]
// POSITIONS-NEXT: result1 tensor<4xi64> [1, 4294967296, 8589934591, 12884901886]
// POSITIONS-NEXT: result2 tensor<1xi64> [154618822648]
// POSITIONS-NEXT: result3 tensor<4xi64> [0, 0, 5, 6]
func.func @positions() -> (tensor<4xi64>, tensor<4xi64>, tensor<1xi64>, tensor<4xi64>) {
  %all = fusion.iota axis 0 : () -> !flat
  %0 = fusion.slice %all axis 0 from 2147483646 to 2147483650 : (!flat) -> tensor<4xi64>
  %1 = fusion.slice %all axis 0 from 1 to 17179869181 step 4294967295 : (!flat) -> tensor<4xi64>

  // The last of each row: 2^32 * (1 + ... + 8) - 8.
  %rows = fusion.reshape %all : (!flat) -> !rows
  %columns = fusion.transpose %rows perm [1, 0] : (!rows) -> !columns
  %last = fusion.slice %columns axis 0 from 4294967295 to 4294967296 : (!columns) -> tensor<1x8xi64>
  %2 = fusion.reduce sum %last axes [1] : (tensor<1x8xi64>) -> tensor<1xi64>

  %few = arith.constant dense<[5, 6, 7]> : tensor<3xi64>
  %padded = fusion.pad %few axis 0 low 4294967297 high 0 : (tensor<3xi64>) -> tensor<4294967300xi64>
  %3 = fusion.slice %padded axis 0 from 4294967295 to 4294967299
      : (tensor<4294967300xi64>) -> tensor<4xi64>
  return %0, %1, %2, %3 : tensor<4xi64>, tensor<4xi64>, tensor<1xi64>, tensor<4xi64>
}

!x = tensor<68719476736xf32>

// From element 2^35 on, Philox's counter needs its second word.
// MASK: result0 tensor<12xf32> [0, 0, 2, 0, 2, 2, 2, 0, 0, 2, 2, 0]
func.func @mask() -> tensor<12xf32> {
  %ones = arith.constant dense<1.0> : !x
  %seed = arith.constant dense<[7, 9]> : tensor<2xi64>
  %y:2 = fusion.dropout %ones, %seed {p = 0.5} : (!x, tensor<2xi64>) -> (!x, tensor<68719476736xi1>)
  %0 = fusion.slice %y#0 axis 0 from 34359738364 to 34359738376 : (!x) -> tensor<12xf32>
  return %0 : tensor<12xf32>
}
