// Each kernel's schedule heads its CUDA.
// DEFINE: %{schedule} = fusion-translate %s --emit=cuda

// RUN: %{schedule} --entry=norm --shape=16384x64 | FileCheck %s --check-prefix=NARROW
// NARROW: row-resident: 16384 rows x 64 columns, 8 lanes, 512 blocks of 32 x 8 threads

// The threads of a row don't depend on the number of rows.
// RUN: %{schedule} --entry=norm --shape=16384x4096 | FileCheck %s --check-prefix=WIDE
// RUN: %{schedule} --entry=norm --shape=1x4096 | FileCheck %s --check-prefix=WIDE
// WIDE: row-resident: {{.*}} x 4096 columns, 8 lanes, {{.*}} of 2 x 128 threads

// RUN: %{schedule} --entry=norm --shape=16384x769 | FileCheck %s --check-prefix=ODD
// ODD: row-resident, rows in shared memory: 16384 rows x 769 columns, 1 lane,

// RUN: %{schedule} --entry=norm --shape=16x65536 | FileCheck %s --check-prefix=SHARED
// SHARED: row-resident, rows in shared memory: 16 rows x 65536 columns
// SHARED: extern __shared__ {{.*}} // Launch with 131{{[0-9]+}} bytes.

// RUN: %{schedule} --entry=norm --shape=16x131072 | FileCheck %s --check-prefix=LONG
// LONG: row-streaming: 16 rows x 131072 columns, 8 lanes, 16 blocks of 1 x 512 threads
func.func @norm(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %0:3 = fusion.layer_norm %x : (tensor<?x?xbf16>) -> (tensor<?x?xbf16>, tensor<?xf32>, tensor<?xf32>)
  return %0#0 : tensor<?x?xbf16>
}

// RUN: %{schedule} --entry=channel_norm | FileCheck %s --check-prefix=STRIDED
// STRIDED: row-resident, strided: 100352 rows x 96 columns, 4 lanes
func.func @channel_norm(%x: tensor<32x96x3136xf32>) -> tensor<32x96x3136xf32> {
  %0:2 = fusion.rms_norm %x {axis = 1}
      : (tensor<32x96x3136xf32>) -> (tensor<32x96x3136xf32>, tensor<32x3136xf32>)
  return %0#0 : tensor<32x96x3136xf32>
}

// Few columns still fill the GPU.
// RUN: %{schedule} --entry=column_sum --shape=4194304x4 | FileCheck %s --check-prefix=COLUMN
// COLUMN: column: 4194304 rows x 4 columns, 4 lanes, 1024 blocks of 256 x 1 threads, persistent
func.func @column_sum(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %0 = fusion.reduce sum %x axes [0] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// An odd width keeps its vectors, and only the last is partial.
// RUN: %{schedule} --entry=pointwise --shape=1001x769 | FileCheck %s --check-prefix=TAIL
// TAIL: pointwise: 769769 elements, 8 lanes
// TAIL: const unsigned
// TAIL: load_lanes(

// RUN: %{schedule} --entry=pointwise --shape=65536x65537 | FileCheck %s --check-prefix=HUGE
// HUGE: pointwise: 4295032832 elements
// HUGE-NOT: unsigned
// HUGE: const u64
// HUGE-NOT: unsigned
func.func @pointwise(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %0 = arith.addf %x, %x : tensor<?x?xbf16>
  return %0 : tensor<?x?xbf16>
}

// RUN: %{schedule} --entry=transpose | FileCheck %s --check-prefix=TILE
// TILE: pointwise, transposing {{[0-9]+}} x {{[0-9]+}} tiles
// TILE: __shared__
func.func @transpose(%x: tensor<8x64x56x56xf16>) -> tensor<8x56x56x64xf16> {
  %0 = fusion.transpose %x perm [0, 2, 3, 1] : (tensor<8x64x56x56xf16>) -> tensor<8x56x56x64xf16>
  return %0 : tensor<8x56x56x64xf16>
}

// One thread takes both halves, and so reads each once.
// RUN: %{schedule} --entry=swap_halves | FileCheck %s --check-prefix=HALVES
// HALVES: pointwise: 65536 elements
// HALVES-COUNT-2: load<8>(&x[
// HALVES-NOT: load<8>(&x[
!half = tensor<1024x64xbf16>
!whole = tensor<1024x128xbf16>
func.func @swap_halves(%x: !whole, %w: !whole) -> !whole {
  %low = fusion.slice %x axis 1 from 0 to 64 : (!whole) -> !half
  %high = fusion.slice %x axis 1 from 64 to 128 : (!whole) -> !half
  %swapped = fusion.concat %high, %low axis 1 : (!half, !half) -> !whole
  %0 = arith.mulf %w, %swapped : !whole
  %1 = arith.addf %x, %0 : !whole
  return %1 : !whole
}
