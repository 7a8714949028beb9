// Short, odd, resident, ragged and streamed rows.
// DEFINE: %{norms} = %run %s --check --entry=norms
// RUN: %{norms} --shape=70x1
// RUN: %{norms} --shape=333x24
// RUN: %{norms} --shape=5x769
// RUN: %{norms} --shape=3x5120
// RUN: %{norms} --shape=2x16384
// RUN: %{norms} --shape=2x50257
// RUN: %{norms} --shape=1x131072
// RUN: %{norms} --shape=0x8
// RUN: %{norms} --shape=3x0

!x = tensor<?x?xbf16>
!vector = tensor<?xf32>

func.func @norms(%x: !x) -> (!x, !vector, !vector, !x, !x) {
  %wide = arith.extf %x : !x to tensor<?x?xf32>
  %gamma = fusion.reduce max %wide axes [0] : (tensor<?x?xf32>) -> !vector
  %y, %mean, %rstd = fusion.layer_norm %x, %gamma, %gamma {epsilon = 1.0e-3, zero_centered_gamma}
      : (!x, !vector, !vector) -> (!x, !vector, !vector)
  %z, %unused = fusion.rms_norm %x : (!x) -> (!x, !vector)
  %p = fusion.softmax %x : !x
  return %y, %mean, %rstd, %z, %p : !x, !vector, !vector, !x, !x
}

// RUN: %run %s --check --entry=middle_axis --shape=3x40x16
// RUN: %run %s --check --entry=middle_axis --shape=2x700x7
// RUN: %run %s --check --entry=middle_axis --shape=1x5000x12
func.func @middle_axis(%x: tensor<?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?x?xf32>) {
  %y, %mean, %rstd = fusion.layer_norm %x {axis = 1}
      : (tensor<?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>)
  %p = fusion.log_softmax %y {axis = 1} : tensor<?x?x?xf32>
  return %p, %rstd : tensor<?x?x?xf32>, tensor<?x?xf32>
}
