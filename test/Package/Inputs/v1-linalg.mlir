// The source of v1-linalg.pkg: LAPACK's routines and their options. v1.pkg has potrf.

!a = tensor<4x4xf64>
!z = tensor<2x3x3xcomplex<f32>>
!big = tensor<40x40xf64>
!i = tensor<i32>

func.func @main(%a: !a, %b: !a, %z: !z, %w: !z, %big: !big, %wide: tensor<2x3xf64>)
    -> (!a, !z, !a, !a, tensor<2x3xf32>, tensor<40xf64>, tensor<40xf64>, tensor<2xf64>, tensor<4xf64>,
        tensor<3x3xf64>, !a) {
  %left = fusion.triangular_solve %a, %b {left_side, lower, transpose, unit_diagonal} : (!a, !a) -> !a
  %right = fusion.triangular_solve %z, %w {transpose, conjugate} : (!z, !z) -> !z
  %lu, %pivots, %0 = fusion.lu %a : (!a) -> (!a, tensor<4xi32>, !i)
  %r, %tau, %1 = fusion.geqrf %a : (!a) -> (!a, tensor<4xf64>, !i)
  %q, %2 = fusion.householder_product %r, %tau : (!a, tensor<4xf64>) -> (!a, !i)
  %few, %v, %3 = fusion.eigh %z {lower} : (!z) -> (tensor<2x3xf32>, !z, tensor<2xi32>)
  %many, %vs, %4 = fusion.eigh %big : (!big) -> (tensor<40xf64>, !big, !i)
  %values, %5 = fusion.singular_values %big : (!big) -> (tensor<40xf64>, !i)
  %s, %u, %full, %6 = fusion.svd %wide {full_matrices}
      : (tensor<2x3xf64>) -> (tensor<2xf64>, tensor<2x2xf64>, tensor<3x3xf64>, !i)
  %t, %ut, %thin, %7 = fusion.svd %a : (!a) -> (tensor<4xf64>, !a, !a, !i)
  // A vector's sign is the library's choice.
  %full_sizes = math.absf %full : tensor<3x3xf64>
  %thin_sizes = math.absf %thin : !a
  return %left, %right, %lu, %q, %few, %many, %values, %s, %t, %full_sizes, %thin_sizes
      : !a, !z, !a, !a, tensor<2x3xf32>, tensor<40xf64>, tensor<40xf64>, tensor<2xf64>, tensor<4xf64>,
        tensor<3x3xf64>, !a
}
