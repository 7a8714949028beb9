// Where upstream leaves an integer undefined, every device makes the reference's choice.
// DEFINE: %{type} =
// DEFINE: %{infinity} =
// DEFINE: %{nan} =
// DEFINE: %{casts} = sed -e 's/TYPE/%{type}/' -e 's/INFINITY/%{infinity}/g' -e 's/NAN/%{nan}/' \
// DEFINE:   %s > %t.mlir && %run %t.mlir --entry=casts --check | FileCheck %s

// REDEFINE: %{type} = f64
// REDEFINE: %{infinity} = 0x7FF0000000000000
// REDEFINE: %{nan} = 0xFFF8000000000000
// RUN: %{casts}
// REDEFINE: %{type} = f32
// REDEFINE: %{infinity} = 0x7F800000
// REDEFINE: %{nan} = 0x7FC00000
// RUN: %{casts}
// REDEFINE: %{type} = f16
// REDEFINE: %{infinity} = 0x7C00
// REDEFINE: %{nan} = 0x7E00
// RUN: %{casts}
// REDEFINE: %{type} = bf16
// REDEFINE: %{infinity} = 0x7F80
// REDEFINE: %{nan} = 0xFFC0
// RUN: %{casts}

!x = tensor<8xTYPE>
!i1 = tensor<8xi1>
!i8 = tensor<8xi8>
!i32 = tensor<8xi32>
!i64 = tensor<8xi64>

// CHECK: result0 {{.*}} [0, 0, 0, 1, 0, 0, 1, 0]
// CHECK: result1 {{.*}} [1, 1, 1, 0, 0, 1, 0, 0]
// CHECK: result2 {{.*}} [2, 127, 127, -128, 0, 127, -128, 0]
// CHECK: result3 {{.*}} [2, -56, -1, 0, 0, -1, 0, 0]
// CHECK: result4 {{.*}} [2, 200, 300, -130, 0, 2147483647, -2147483648, 0]
// CHECK: result5 {{.*}} [2, 200, 300, 0, 0, -1, 0, 0]
// CHECK: result6 {{.*}} [2, 200, 300, -130, 0, 9223372036854775807, -9223372036854775808, 0]
// CHECK: result7 {{.*}} [2, 200, 300, 0, 0, -1, 0, 0]
func.func @casts() -> (!i1, !i1, !i8, !i8, !i32, !i32, !i64, !i64) {
  %size = arith.constant dense<[2.5, 200.0, 300.0, 130.0, 0.5, INFINITY, INFINITY, NAN]> : !x
  %sign = arith.constant dense<[1.0, 1.0, 1.0, -1.0, -1.0, 1.0, -1.0, 1.0]> : !x
  %x = arith.mulf %size, %sign : !x
  %0 = arith.fptosi %x : !x to !i1
  %1 = arith.fptoui %x : !x to !i1
  %2 = arith.fptosi %x : !x to !i8
  %3 = arith.fptoui %x : !x to !i8
  %4 = arith.fptosi %x : !x to !i32
  %5 = arith.fptoui %x : !x to !i32
  %6 = arith.fptosi %x : !x to !i64
  %7 = arith.fptoui %x : !x to !i64
  return %0, %1, %2, %3, %4, %5, %6, %7 : !i1, !i1, !i8, !i8, !i32, !i32, !i64, !i64
}

// Division by zero, the lowest value over -1, and shifts by the width or more.
// RUN: %run %S/../Reference/integers.mlir --entry=divisions --check
// RUN: %run %S/../Reference/integers.mlir --entry=bits --check
