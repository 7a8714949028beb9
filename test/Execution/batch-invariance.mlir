// A row has the same bits alone as among others, wherever it lies.
// DEFINE: %{same} = %python %S/Inputs/same_rows.py %t
// RUN: %{same} 67 1,255,4096 %run %s --entry=norms
// RUN: %{same} 256 1,255,4096 %run %s --entry=norms
// RUN: %{same} 1000 1,2,255 %run %s --entry=norms
// RUN: %{same} 40000 1,4 %run %s --entry=norms
// RUN: %{same} 67 1,255,4096 %run %s --entry=narrow_softmax
// RUN: %{same} 40000 1,4 %run %s --entry=narrow_softmax

// So it has in each variant of a range.
// DEFINE: %{ranges} = --shape=1..4096x1..2000 --shape=1..2000
// RUN: %{same} 67 1,255,4096 %run %s --entry=norms %{ranges}
// RUN: %{same} 1000 1,8,255 %run %s --entry=norms %{ranges}
// RUN: %{same} 256 1,255,4096 %run %s --entry=narrow_softmax --shape=1..9000000x256 --shape=256

!x = tensor<?x?xf32>
!b = tensor<?x?xbf16>
!v = tensor<?xf32>

func.func @norms(%x: !x, %gamma: !v) -> (!x, !v, !v, !x, !v, !x, !v) {
  %y, %mean, %rstd = fusion.layer_norm %x, %gamma : (!x, !v) -> (!x, !v, !v)
  %p = fusion.softmax %y : !x
  %z, %r = fusion.rms_norm %x, %gamma : (!x, !v) -> (!x, !v)
  %sum = fusion.reduce sum %z axes [1] : (!x) -> !v
  return %y, %mean, %rstd, %z, %r, %p, %sum : !x, !v, !v, !x, !v, !x, !v
}

func.func @narrow_softmax(%x: !x, %unused: !v) -> (!b, !x) {
  %narrow = arith.truncf %x : !x to !b
  %p = fusion.softmax %narrow : !b
  %wide = arith.extf %narrow : !b to !x
  %log = fusion.log_softmax %wide : !x
  return %p, %log : !b, !x
}
