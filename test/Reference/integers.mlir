// DEFINE: %{run} = fusion-run %s --device=ref --entry
// RUN: %{run}=divisions | FileCheck %s --check-prefix=DIVISIONS
// RUN: %{run}=bits | FileCheck %s --check-prefix=BITS
// RUN: %{run}=order | FileCheck %s --check-prefix=ORDER
// RUN: %{run}=wide | FileCheck %s --check-prefix=WIDE

!t = tensor<6xi8>

// The last two columns are undefined upstream, and must not trap.
// DIVISIONS: result0 {{.*}} [3, -3, -3, 3, 0, -128]
// DIVISIONS: result1 {{.*}} [1, -1, 1, -1, 5, 0]
// DIVISIONS: result2 {{.*}} [4, -3, -3, 4, 0, -128]
// DIVISIONS: result3 {{.*}} [3, -4, -4, 3, 0, -128]
// DIVISIONS: result4 {{.*}} [3, 124, 0, 0, 0, 0]
// DIVISIONS: result5 {{.*}} [1, 1, 7, -7, 5, -128]
// DIVISIONS: result6 {{.*}} [4, 125, 1, 1, 0, 1]
func.func @divisions() -> (!t, !t, !t, !t, !t, !t, !t) {
  %a = arith.constant dense<[7, -7, 7, -7, 5, -128]> : !t
  %b = arith.constant dense<[2, 2, -2, -2, 0, -1]> : !t
  %0 = arith.divsi %a, %b : !t
  %1 = arith.remsi %a, %b : !t
  %2 = arith.ceildivsi %a, %b : !t
  %3 = arith.floordivsi %a, %b : !t
  %4 = arith.divui %a, %b : !t
  %5 = arith.remui %a, %b : !t
  %6 = arith.ceildivui %a, %b : !t
  return %0, %1, %2, %3, %4, %5, %6 : !t, !t, !t, !t, !t, !t, !t
}

// BITS: result0 {{.*}} [12, -12, -128, -128, 0, 0]
// BITS: result1 {{.*}} [3, -3, 0, -128, -1, 0]
// BITS: result2 {{.*}} [3, 125, 0, -128, 0, 0]
// BITS: result3 {{.*}} [0, 0, 1, 0, 8, 64]
// BITS: result4 {{.*}} [7, -5, 7, -128, -1, -1]
// BITS: result5 {{.*}} [7, -5, 6, -128, -9, -65]
// BITS: result6 {{.*}} [6, 6, 1, -128, 1, 64]
func.func @bits() -> (!t, !t, !t, !t, !t, !t, !t) {
  %a = arith.constant dense<[6, -6, 1, -128, -1, 64]> : !t
  %n = arith.constant dense<[1, 1, 7, 0, 8, -1]> : !t
  %0 = arith.shli %a, %n : !t
  %1 = arith.shrsi %a, %n : !t
  %2 = arith.shrui %a, %n : !t
  %3 = arith.andi %a, %n : !t
  %4 = arith.ori %a, %n : !t
  %5 = arith.xori %a, %n : !t
  %6 = math.absi %a : !t
  return %0, %1, %2, %3, %4, %5, %6 : !t, !t, !t, !t, !t, !t, !t
}

!pair = tensor<2xi32>
!mask = tensor<2xi1>

// ORDER: result0 {{.*}} [1, 3]
// ORDER: result1 {{.*}} [-1, 3]
// ORDER: result2 {{.*}} [-1, 2]
// ORDER: result3 {{.*}} [1, 2]
// ORDER: result4 {{.*}} [-1, -1]
// ORDER: result5 {{.*}} [0, 1]
// ORDER: result6 {{.*}} [1, 2]
func.func @order() -> (!pair, !pair, !pair, !pair, !pair, !pair, !pair) {
  %a = arith.constant dense<[-1, 2]> : !pair
  %b = arith.constant dense<[1, 3]> : !pair
  %0 = arith.maxsi %a, %b : !pair
  %1 = arith.maxui %a, %b : !pair
  %2 = arith.minsi %a, %b : !pair
  %3 = arith.minui %a, %b : !pair
  %signed = arith.cmpi slt, %a, %b : !pair
  %unsigned = arith.cmpi ult, %a, %b : !pair
  %4 = arith.extsi %signed : !mask to !pair
  %5 = arith.extui %unsigned : !mask to !pair
  %6 = arith.select %unsigned, %a, %b : !mask, !pair
  return %0, %1, %2, %3, %4, %5, %6 : !pair, !pair, !pair, !pair, !pair, !pair, !pair
}

!wide = tensor<2xi64>

// An f64 could hold none of these.
// WIDE: result0 {{.*}} [9007199254740995, -9223372036854775807]
// WIDE: result1 {{.*}} [9007199254740991, 9223372036854775805]
// WIDE: result2 {{.*}} [18014398509481986, -2]
// WIDE: result3 {{.*}} [1, -1]
// WIDE: result4 {{.*}} -9214364837600034816
func.func @wide() -> (!wide, !wide, !wide, !pair, tensor<i64>) {
  %a = arith.constant dense<[9007199254740993, 9223372036854775807]> : !wide
  %two = arith.constant dense<2> : !wide
  %0 = arith.addi %a, %two : !wide
  %1 = arith.subi %a, %two : !wide
  %2 = arith.muli %a, %two : !wide
  %3 = arith.trunci %a : !wide to !pair
  %4 = fusion.reduce sum %a axes [0] : (!wide) -> tensor<i64>
  return %0, %1, %2, %3, %4 : !wide, !wide, !wide, !pair, tensor<i64>
}
