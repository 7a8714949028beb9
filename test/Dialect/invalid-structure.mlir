// RUN: fusion-opt %s --split-input-file --verify-diagnostics

func.func @broadcast_with_too_few_dims(%x: tensor<4x8xf32>) {
  // expected-error @below {{dims has 1 entries, but needs one for each of the operand's 2 axes}}
  %0 = fusion.broadcast %x dims [0] : (tensor<4x8xf32>) -> tensor<4x8x2xf32>
  return
}

// -----

func.func @broadcast_past_the_rank(%v: tensor<8xf32>) {
  // expected-error @below {{dims names axis 2, but the result has rank 2}}
  %0 = fusion.broadcast %v dims [2] : (tensor<8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @broadcast_that_transposes(%x: tensor<4x8xf32>) {
  // expected-error @below {{dims must ascend, but 0 follows 1}}
  %0 = fusion.broadcast %x dims [1, 0] : (tensor<4x8xf32>) -> tensor<8x4xf32>
  return
}

// -----

func.func @broadcast_to_another_size(%v: tensor<8xf32>) {
  // expected-error @below {{operand axis 0 has size 8, but needs 1 or 4 to become result axis 0}}
  %0 = fusion.broadcast %v dims [0] : (tensor<8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @broadcast_to_unknown_size(%v: tensor<8xf32>) {
  // expected-error @below {{nothing gives the size of result axis 0, which is '?'; add a 'like' operand}}
  %0 = fusion.broadcast %v dims [1] : (tensor<8xf32>) -> tensor<?x8xf32>
  return
}

// -----

func.func @broadcast_unlike_its_like(%x: tensor<4x8xf32>, %v: tensor<8xf32>) {
  // expected-error @below {{result has shape [2, 8], but its 'like' operand has [4, 8]}}
  %0 = fusion.broadcast %v like %x dims [1] : (tensor<8xf32>, tensor<4x8xf32>) -> tensor<2x8xf32>
  return
}

// -----

func.func @reshape_that_converts(%x: tensor<4x8xf32>) {
  // expected-error @below {{the result has element type 'f16', but needs 'f32'}}
  %0 = fusion.reshape %x : (tensor<4x8xf32>) -> tensor<32xf16>
  return
}

// -----

func.func @reshape_to_another_count(%x: tensor<4x8xf32>) {
  // expected-error @below {{cannot give the 32 elements of [4, 8] the shape [5, ?]}}
  %0 = fusion.reshape %x : (tensor<4x8xf32>) -> tensor<5x?xf32>
  return
}

// -----

func.func @reshape_with_too_many_unknowns(%x: tensor<?x8xf32>) {
  // expected-error @below {{result has 2 '?' sizes, but the operand has 1}}
  %0 = fusion.reshape %x : (tensor<?x8xf32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @transpose_that_repeats_an_axis(%x: tensor<4x8xf32>) {
  // expected-error @below {{perm is [1, 1], but needs each of the operand's 2 axes once}}
  %0 = fusion.transpose %x perm [1, 1] : (tensor<4x8xf32>) -> tensor<8x8xf32>
  return
}

// -----

func.func @transpose_with_the_wrong_result(%x: tensor<4x8xf32>) {
  // expected-error @below {{result 0 has shape [4, 8], but the operands give [8, 4]}}
  %0 = fusion.transpose %x perm [1, 0] : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @slice_of_a_missing_axis(%v: tensor<8xf32>) {
  // expected-error @below {{axis 1 is out of range: 'tensor<8xf32>' has axes -1 to 0}}
  %0 = fusion.slice %v axis 1 from 0 to 8 : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @slice_past_the_end(%v: tensor<8xf32>) {
  // expected-error @below {{goes to 9, but axis 0 has only 8 elements}}
  %0 = fusion.slice %v axis 0 from 1 to 9 : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @slice_backwards(%v: tensor<8xf32>) {
  // expected-error @below {{goes from 4 to 2, but needs 0 <= from <= to}}
  %0 = fusion.slice %v axis 0 from 4 to 2 : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @slice_with_no_step(%v: tensor<8xf32>) {
  // expected-error @below {{step is 0, but must be at least 1}}
  %0 = fusion.slice %v axis 0 from 0 to 8 step 0 : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @negative_padding(%v: tensor<8xf32>) {
  // expected-error @below {{has low -1, high 1 and interior 0, but none may be negative}}
  %0 = fusion.pad %v axis 0 low -1 high 1 : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @padding_that_overflows(%v: tensor<8xf32>) {
  // expected-error @below {{has more elements than fit in 64 bits}}
  %0 = fusion.pad %v axis 0 low 9223372036854775807 high 1 : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @concat_of_unequal_rows(%x: tensor<4x8xf32>, %y: tensor<3x8xf32>) {
  // expected-error @below {{operand 1 has shape [3, 8], but needs [4, ?]}}
  %0 = fusion.concat %x, %y axis 1 : (tensor<4x8xf32>, tensor<3x8xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @concat_of_nothing() {
  // expected-error @below {{has no operands, but needs at least one}}
  %0 = fusion.concat axis 0 : () -> tensor<0xf32>
  return
}

// -----

func.func @iota_of_unknown_size() {
  // expected-error @below {{nothing gives the size of result axis 0}}
  %0 = fusion.iota axis 0 : () -> tensor<?xi32>
  return
}

// -----

func.func @reduce_of_one_axis_twice(%x: tensor<4x8xf32>) {
  // expected-error @below {{names axis 1 twice, but may reduce it only once}}
  %0 = fusion.reduce sum %x axes [1, -1] : (tensor<4x8xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @mean_of_integers(%x: tensor<8xi32>) {
  // expected-error @below {{mean needs floats, but found 'i32'}}
  %0 = fusion.reduce mean %x axes [0] : (tensor<8xi32>) -> tensor<i32>
  return
}

// -----

func.func @sum_of_conditions(%x: tensor<8xi1>) {
  // expected-error @below {{sum needs floats or wider integers, but found 'i1'}}
  %0 = fusion.reduce sum %x axes [0] : (tensor<8xi1>) -> tensor<i1>
  return
}

// -----

func.func @complex_view_of_no_pairs(%x: tensor<4x8xf32>) {
  // expected-error @below {{operand has shape [4, 8], but needs a last axis of 2}}
  %0 = fusion.view_as_complex %x : (tensor<4x8xf32>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @reinterpret_to_another_width(%x: tensor<8xui8>) {
  // expected-error @below {{goes from 'ui8' to 'i16', but needs an unsigned and a signless type of one width}}
  %0 = fusion.reinterpret %x : (tensor<8xui8>) -> tensor<8xi16>
  return
}

// -----

func.func @sum_of_unsigned(%x: tensor<8xui8>) {
  // expected-error @below {{or a supported signless integer, but got 'tensor<8xui8>'}}
  %0 = fusion.reduce sum %x axes [0] : (tensor<8xui8>) -> tensor<ui8>
  return
}

// -----

func.func @float_that_the_table_lacks(%x: tensor<8xf8E4M3FNUZ>) {
  // expected-error @below {{must be a ranked tensor of a supported element type}}
  %0 = fusion.transpose %x perm [0] : (tensor<8xf8E4M3FNUZ>) -> tensor<8xf8E4M3FNUZ>
  return
}
