// Norms of rows that are constant, nearly so, or huge.
// DEFINE: %{type} =
// DEFINE: %{statistic} = f32
// DEFINE: %{values} =
// DEFINE: %{width} = 1
// DEFINE: %{write} = sed -e 's/TYPE/%{type}/' -e 's/STATISTIC/%{statistic}/' \
// DEFINE:   -e 's/VALUES/%{values}/' -e 's/WIDTH/%{width}/' %s > %t.mlir
// DEFINE: %{constant} = %{write} && %run %t.mlir --entry=constant | FileCheck %s --check-prefix=CONSTANT

// The values are an ordinary one, a large one, the lowest and a subnormal one.
// REDEFINE: %{type} = f32
// REDEFINE: %{values} = 1000.1, 1.2345e30, 0xFF7FFFFF, 0x00000007
// RUN: %{constant}
// REDEFINE: %{width} = 768
// RUN: %{constant}
// RUN: fusion-run --device=ref %t.mlir --entry=constant | FileCheck %s --check-prefix=CONSTANT
// REDEFINE: %{width} = 4096
// RUN: %{constant}
// REDEFINE: %{width} = 131072
// RUN: %{constant}
// REDEFINE: %{type} = bf16
// REDEFINE: %{values} = 1020.0, 1.2345e30, 0xFF7F, 0x0007
// REDEFINE: %{width} = 70001
// RUN: %{constant}
// REDEFINE: %{width} = 769
// RUN: %{constant}
// REDEFINE: %{type} = f16
// REDEFINE: %{values} = 1000.5, 0.1, 0xFBFF, 0x0007
// REDEFINE: %{width} = 12289
// RUN: %{constant}
// REDEFINE: %{type} = f64
// REDEFINE: %{statistic} = f64
// REDEFINE: %{values} = 1000.1, 1.2345e300, 0xFFEFFFFFFFFFFFFF, 0x0000000000000007
// RUN: %{constant}
// RUN: fusion-run --device=ref %t.mlir --entry=constant | FileCheck %s --check-prefix=CONSTANT

!x = tensor<4xWIDTHxTYPE>
!row = tensor<4xTYPE>
!statistic = tensor<4xSTATISTIC>

func.func private @norm(%x: !x) -> !x {
  %y:3 = fusion.layer_norm %x : (!x) -> (!x, !statistic, !statistic)
  return %y#0 : !x
}

// CONSTANT: result0 {{.*}} [0, 0, 0, 0]
func.func @constant() -> !row {
  %values = arith.constant dense<[VALUES]> : !row
  %x = fusion.broadcast %values dims [0] : (!row) -> !x
  %y = func.call @norm(%x) : (!x) -> !x
  %size = math.absf %y : !x
  %largest = fusion.reduce max %size axes [1] : (!x) -> !row
  return %largest : !row
}

// A row of one element normalizes to 0 whatever it is, so it has no gradient.
// REDEFINE: %{type} = f32
// REDEFINE: %{statistic} = f32
// REDEFINE: %{values} = 1000.1, 0.3, -7.7, 1.0e30
// REDEFINE: %{width} = 1
// RUN: %{write} && %run %t.mlir --entry=gradient | FileCheck %s --check-prefix=CONSTANT
func.func @gradient() -> !x {
  %values = arith.constant dense<[VALUES]> : !row
  %x = fusion.broadcast %values dims [0] : (!row) -> !x
  %y, %dx = fusion.vjp @norm(%x) cotangents(%x) wrt [0] : (!x, !x) -> (!x, !x)
  return %dx : !x
}

!pairs = tensor<3x1000x2xf32>
!rows = tensor<3x2000xf32>
!ends = tensor<3x2xf32>
!three = tensor<3xf32>

// Each row alternates between two values, so it normalizes to -1 and 1.
func.func private @alternate(%ends: !ends) -> (!ends, !ends) {
  %pairs = fusion.broadcast %ends dims [0, 2] : (!ends) -> !pairs
  %x = fusion.reshape %pairs : (!pairs) -> !rows
  %layer:3 = fusion.layer_norm %x {epsilon = 0.0} : (!rows) -> (!rows, !three, !three)
  %rms:2 = fusion.rms_norm %x : (!rows) -> (!rows, !three)
  %0 = func.call @thousandths(%layer#0) : (!rows) -> !ends
  %1 = func.call @thousandths(%rms#0) : (!rows) -> !ends
  return %0, %1 : !ends, !ends
}

func.func private @thousandths(%y: !rows) -> !ends {
  %first = fusion.slice %y axis 1 from 0 to 2 : (!rows) -> !ends
  %thousand = arith.constant dense<1000.0> : !ends
  %scaled = arith.mulf %first, %thousand : !ends
  %rounded = math.roundeven %scaled : !ends
  return %rounded : !ends
}

// No f32 holds the mean of two neighbours.
// RUN: %run %t.mlir --entry=flat | FileCheck %s --check-prefix=FLAT
// RUN: sed -e 's/x1000x/x5000x/' -e 's/x2000x/x10000x/' %t.mlir > %t.long.mlir
// RUN: %run %t.long.mlir --entry=flat | FileCheck %s --check-prefix=FLAT
// FLAT: result0 {{.*}} [-1000, 1000, -1000, 1000, 1000, -1000]
func.func @flat() -> !ends {
  %ends = arith.constant dense<[[1000000.0, 1000000.0625], [0x5F012345, 0x5F012346],
                                [0xBF812345, 0xBF812348]]> : !ends
  %0:2 = func.call @alternate(%ends) : (!ends) -> (!ends, !ends)
  return %0#0 : !ends
}

// With cotangents of 1, gamma's gradient is the normalized row.
// RUN: %run %t.mlir --entry=flat_gradient --check | FileCheck %s --check-prefix=GRADIENT
// GRADIENT: result0 {{.*}} [-1, 1]
func.func @flat_gradient() -> tensor<2xf32> {
  %x = arith.constant dense<[1000000.0, 1000000.0625]> : tensor<2xf32>
  %dy = arith.constant dense<1.0> : tensor<2xf32>
  %mean = arith.constant dense<1000000.0> : tensor<f32>
  %rstd = arith.constant dense<32.0> : tensor<f32>
  %0:3 = fusion.layer_norm_backward %dy, %x, %mean, %rstd
      : (tensor<2xf32>, tensor<2xf32>, tensor<f32>, tensor<f32>)
      -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
  return %0#1 : tensor<2xf32>
}

// Only the first row's mean square fits f32, though its sum of squares does not.
// RUN: %run %t.mlir --entry=huge --check | FileCheck %s --check-prefix=HUGE
// RUN: %run %t.long.mlir --entry=huge --check | FileCheck %s --check-prefix=HUGE
// HUGE: result0 {{.*}} [-1000, 1000, nan, nan, nan, nan]
// HUGE: result1 {{.*}} [-1000, 1000, nan, nan, nan, nan]
func.func @huge() -> (!ends, !ends) {
  %ends = arith.constant dense<[[-1.8e19, 1.8e19], [-1.9e19, 1.9e19], [-3.0e38, 1.0]]> : !ends
  %0:2 = func.call @alternate(%ends) : (!ends) -> (!ends, !ends)
  return %0#0, %0#1 : !ends, !ends
}
