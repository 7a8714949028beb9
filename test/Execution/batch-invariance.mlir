// A row has the same bits alone as among others.
// DEFINE: %{same} = %python %S/Inputs/same_first_row.py %s %t %device
// RUN: %{same} 67 1 255 4096
// RUN: %{same} 1000 1 2 255
// RUN: %{same} 40000 1 3

!x = tensor<?x?xf32>

func.func @main(%x: !x, %gamma: tensor<?xf32>) -> !x {
  %0:3 = fusion.layer_norm %x, %gamma : (!x, tensor<?xf32>) -> (!x, tensor<?xf32>, tensor<?xf32>)
  %1 = fusion.softmax %0#0 : !x
  return %1 : !x
}
