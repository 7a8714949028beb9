// The source of v1-kernels.pkg: every element type, an empty tensor, and a kernel
// with dynamic shared memory.

!f64 = tensor<4xf64>
!f16 = tensor<4xf16>
!bf16 = tensor<4xbf16>
!e4m3 = tensor<4xf8E4M3FN>
!e5m2 = tensor<4xf8E5M2>
!i64 = tensor<4xi64>
!i32 = tensor<4xi32>
!i8 = tensor<4xi8>
!i1 = tensor<4xi1>
!c64 = tensor<2xcomplex<f32>>
!c128 = tensor<2xcomplex<f64>>
!rows = tensor<1x20001xf32>
!none = tensor<0x3xf32>

func.func @main(%a: !f64, %b: !f16, %c: !bf16, %d: !e4m3, %e: !e5m2, %f: !i64, %g: !i32, %h: !i8,
                %i: !i1, %j: !c64, %k: !c128, %rows: !rows, %none: !none)
    -> (!f64, !f16, !bf16, !e4m3, !e5m2, !i64, !i32, !i8, !i1, !c64, !c128, !rows, !none) {
  %negated = arith.negf %a : !f64
  %soft = fusion.softmax %rows : !rows
  return %negated, %b, %c, %d, %e, %f, %g, %h, %i, %j, %k, %soft, %none
      : !f64, !f16, !bf16, !e4m3, !e5m2, !i64, !i32, !i8, !i1, !c64, !c128, !rows, !none
}
