// DEFINE: %{run} = fusion-run %s --device=ref --entry
// RUN: %{run}=movement | FileCheck %s --check-prefix=MOVEMENT
// RUN: %{run}=reductions | FileCheck %s --check-prefix=REDUCTIONS
// RUN: %{run}=empty | FileCheck %s --check-prefix=EMPTY
// RUN: %{run}=complex | FileCheck %s --check-prefix=COMPLEX

!m = tensor<2x3xi32>

// MOVEMENT: result0 tensor<3x2xi32> [1, 4, 2, 5, 3, 6]
// MOVEMENT: result1 tensor<2x2xi32> [1, 3, 4, 6]
// MOVEMENT: result2 tensor<2x6xi32> [0, 1, 0, 3, 0, 0, 0, 4, 0, 6, 0, 0]
// MOVEMENT: result3 tensor<2x5xi32> [1, 2, 3, 1, 3, 4, 5, 6, 4, 6]
// MOVEMENT: result4 tensor<2x2x3xi32> [1, 1, 1, 3, 3, 3, 4, 4, 4, 6, 6, 6]
// MOVEMENT: result5 tensor<2x3xf16> [0, 0, 0, 1, 1, 1]
func.func @movement() -> (tensor<3x2xi32>, tensor<2x2xi32>, tensor<2x6xi32>,
                          tensor<2x5xi32>, tensor<2x2x3xi32>, tensor<2x3xf16>) {
  %x = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : !m
  %0 = fusion.transpose %x perm [1, 0] : (!m) -> tensor<3x2xi32>
  %1 = fusion.slice %x axis 1 from 0 to 3 step 2 : (!m) -> tensor<2x2xi32>
  %2 = fusion.pad %1 axis 1 low 1 high 2 interior 1 : (tensor<2x2xi32>) -> tensor<2x6xi32>
  %3 = fusion.concat %x, %1 axis -1 : (!m, tensor<2x2xi32>) -> tensor<2x5xi32>
  %column = fusion.reshape %1 : (tensor<2x2xi32>) -> tensor<2x2x1xi32>
  %4 = fusion.broadcast %column dims [0, 1, 2] : (tensor<2x2x1xi32>) -> tensor<2x2x3xi32>
  %5 = fusion.iota like %x axis 0 : (!m) -> tensor<2x3xf16>
  return %0, %1, %2, %3, %4, %5 : tensor<3x2xi32>, tensor<2x2xi32>, tensor<2x6xi32>,
                                  tensor<2x5xi32>, tensor<2x2x3xi32>, tensor<2x3xf16>
}

!cube = tensor<2x2x2xf32>
!pair = tensor<2xf32>
!flags = tensor<3xi1>

// REDUCTIONS: result0 {{.*}} [14, 22]
// REDUCTIONS: result1 {{.*}} [2.5, 6.5]
// REDUCTIONS: result2 {{.*}} [1, 2]
// REDUCTIONS: result3 {{.*}} [0, 1, 1]
// REDUCTIONS: result4 {{.*}} [0, 0, 1]
func.func @reductions() -> (!pair, !pair, !pair, !flags, !flags) {
  %x = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]]> : !cube
  %0 = fusion.reduce sum %x axes [0, 2] : (!cube) -> !pair
  %1 = fusion.reduce mean %x axes [1, -1] : (!cube) -> !pair
  %2 = fusion.reduce min %x axes [0, 1] : (!cube) -> !pair
  %bits = arith.constant dense<[[false, true, true], [false, false, true]]> : tensor<2x3xi1>
  %any = fusion.reduce max %bits axes [0] : (tensor<2x3xi1>) -> !flags
  %all = fusion.reduce min %bits axes [0] : (tensor<2x3xi1>) -> !flags
  return %0, %1, %2, %any, %all : !pair, !pair, !pair, !flags, !flags
}

!none = tensor<2x0xf32>

// EMPTY: result0 {{.*}} [0, 0]
// EMPTY: result1 {{.*}} [nan, nan]
// EMPTY: result2 {{.*}} [-inf, -inf]
// EMPTY: result3 {{.*}} [inf, inf]
// EMPTY: result4 {{.*}} [nan, nan]
// EMPTY: result5 {{.*}} []
// EMPTY: result6 tensor<f32> 0
func.func @empty(%x: !none, %scale: tensor<f32>)
    -> (!pair, !pair, !pair, !pair, !pair, !none, tensor<f32>) {
  %0 = fusion.reduce sum %x axes [1] : (!none) -> !pair
  %1 = fusion.reduce mean %x axes [1] : (!none) -> !pair
  %2 = fusion.reduce max %x axes [1] : (!none) -> !pair
  %3 = fusion.reduce min %x axes [1] : (!none) -> !pair
  %y, %4 = fusion.rms_norm %x : (!none) -> (!none, !pair)
  %5 = fusion.softmax %y : !none
  %q, %6 = fusion.quantize %x, %scale
      : (!none, tensor<f32>) -> (tensor<2x0xf8E5M2>, tensor<f32>)
  return %0, %1, %2, %3, %4, %5, %6 : !pair, !pair, !pair, !pair, !pair, !none, tensor<f32>
}

!z = tensor<2x2xcomplex<f32>>

// COMPLEX: result0 {{.*}} [(1, 2), (5, 6), (3, 4), (7, 8)]
// COMPLEX: result1 {{.*}} [1, 2, 5, 6, 3, 4, 7, 8]
func.func @complex() -> (!z, !cube) {
  %x = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]]> : !cube
  %z = fusion.view_as_complex %x : (!cube) -> !z
  %0 = fusion.transpose %z perm [1, 0] : (!z) -> !z
  %1 = fusion.view_as_real %0 : (!z) -> !cube
  return %0, %1 : !z, !cube
}
