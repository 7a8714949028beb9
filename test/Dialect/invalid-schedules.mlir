// RUN: fusion-opt %s --fusion-compile --split-input-file --verify-diagnostics

// expected-error @below {{unknown architecture 'sm_70'}}
module attributes {fusion.target = #fusion.gpu_target<arch = "sm_70">} {}

// -----

// expected-error @below {{fusion.target must be a #fusion.gpu_target or a #fusion.cpu_target}}
module attributes {fusion.target = "sm_90"} {}

// -----

// expected-error @below {{lanes is 3, but must be a power of two from 1 to 16}}
#three_lanes = #fusion.gpu_schedule<columns = 1, lane_axis = row, lanes = 3, row_threads = 32, column_threads = 1>

// -----

// expected-error @below {{row_threads times column_threads is 2048, but a block needs a multiple of 32, up to 1024}}
#huge_block = #fusion.gpu_schedule<columns = 1, lane_axis = row, lanes = 1, row_threads = 64, column_threads = 32>

// -----

// expected-error @below {{block_rows is 6, but must be a multiple of tile_rows, 4}}
#ragged = #fusion.cpu_schedule<columns = 1, lane_axis = row, lanes = 1, block_rows = 6, tile_rows = 4, max_threads = 1>

// -----

func.func @no_schedule_for_a_part(%x: tensor<64x100xf32>) -> tensor<64xf32> {
  // expected-error @below {{fusion.schedules must list}}
  %y = fusion.kernel "sum" -> tensor<64xf32> {
    %0 = fusion.reduce sum %x axes [1] : (tensor<64x100xf32>) -> tensor<64xf32>
    fusion.yield %0 : tensor<64xf32>
  } {fusion.schedules = []}
  return %y : tensor<64xf32>
}

// -----

func.func @other_device(%x: tensor<64x100xf32>) -> tensor<64xf32> {
  // expected-error @below {{it is for another kind of device than sm_90}}
  %y = fusion.kernel "sum" -> tensor<64xf32> {
    %0 = fusion.reduce sum %x axes [1] : (tensor<64x100xf32>) -> tensor<64xf32>
    fusion.yield %0 : tensor<64xf32>
  } {fusion.schedules = [#fusion.cpu_schedule<columns = 100, lane_axis = column, lanes = 4, block_rows = 1, max_threads = 1>]}
  return %y : tensor<64xf32>
}

// -----

func.func @other_rows(%x: tensor<64x100xf32>) -> tensor<64xf32> {
  // expected-error @below {{it needs columns = 100, lane_axis = column}}
  %y = fusion.kernel "sum" -> tensor<64xf32> {
    %0 = fusion.reduce sum %x axes [1] : (tensor<64x100xf32>) -> tensor<64xf32>
    fusion.yield %0 : tensor<64xf32>
  } {fusion.schedules = [#fusion.gpu_schedule<columns = 50, lane_axis = column, lanes = 1, row_threads = 4, column_threads = 8>]}
  return %y : tensor<64xf32>
}

// -----

func.func @vectors_too_long(%x: tensor<64x100xf32>) -> tensor<64xf32> {
  // expected-error @below {{lanes is 8, but its loads and stores allow 4}}
  %y = fusion.kernel "sum" -> tensor<64xf32> {
    %0 = fusion.reduce sum %x axes [1] : (tensor<64x100xf32>) -> tensor<64xf32>
    fusion.yield %0 : tensor<64xf32>
  } {fusion.schedules = [#fusion.gpu_schedule<columns = 100, lane_axis = column, lanes = 8, row_threads = 4, column_threads = 8>]}
  return %y : tensor<64xf32>
}

// -----

func.func @nothing_to_prefetch(%x: tensor<64x100xf32>) -> tensor<64xf32> {
  // expected-error @below {{prefetches needs loads_first, and max_row_blocks below the number of tiles, 16}}
  %y = fusion.kernel "sum" -> tensor<64xf32> {
    %0 = fusion.reduce sum %x axes [1] : (tensor<64x100xf32>) -> tensor<64xf32>
    fusion.yield %0 : tensor<64xf32>
  } {fusion.schedules = [#fusion.gpu_schedule<columns = 100, lane_axis = column, lanes = 4, row_threads = 4, column_threads = 8, prefetches = true>]}
  return %y : tensor<64xf32>
}

// -----

func.func @other_partials(%x: tensor<64x100xf32>) -> tensor<2x100xf32> {
  // expected-error @below {{3 blocks would each leave a result of partial_reduce at invalid-schedules.mlir}}
  %y = fusion.kernel "sum" -> tensor<2x100xf32> {
    %0 = fusion.partial_reduce sum %x axes [0] : (tensor<64x100xf32>) -> tensor<2x100xf32>
    fusion.yield %0 : tensor<2x100xf32>
  } {fusion.schedules = [#fusion.gpu_schedule<columns = 100, lane_axis = column, lanes = 4, row_threads = 4, column_threads = 32, max_row_blocks = 3>]}
  return %y : tensor<2x100xf32>
}
