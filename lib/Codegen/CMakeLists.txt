fusion_tablegen(../../include/fusion/Codegen/Passes.td
  include/fusion/Codegen/Passes.h.inc -gen-pass-decls -name=Codegen)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS CUDA/Prelude.cuh)
file(READ CUDA/Prelude.cuh prelude)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/fusion/Codegen/Prelude.cuh.inc
  CONTENT "R\"cuda(@prelude@)cuda\"\n" @ONLY)

fusion_mlir_library(FusionCodegen
  BatchEntry.cpp
  Emitter.cpp
  Evaluator.cpp
  Launch.cpp
  Parameters.cpp
  Pieces.cpp
  Sweep.cpp
  TiledSoftmax.cpp
  CPU/Accesses.cpp
  CPU/Accumulator.cpp
  CPU/AttentionLoops.cpp
  CPU/AttentionOperand.cpp
  CPU/AttentionWeights.cpp
  CPU/Casts.cpp
  CPU/ExpandForCpu.cpp
  CPU/Functions.cpp
  CPU/Integers.cpp
  CPU/Lanes.cpp
  CPU/LoopNest.cpp
  CPU/LowerToCpu.cpp
  CPU/Multiplier.cpp
  CPU/OperandReader.cpp
  CPU/PackedOperand.cpp
  CPU/Packing.cpp
  CPU/Philox.cpp
  CPU/Segments.cpp
  CPU/SplitChains.cpp
  CPU/Tile.cpp
  CPU/TileLoops.cpp
  CPU/Words.cpp
  CUDA/Accumulator.cpp
  CUDA/AttentionLoops.cpp
  CUDA/AttentionTile.cpp
  CUDA/AttentionWarp.cpp
  CUDA/Bands.cpp
  CUDA/LoopNest.cpp
  CUDA/LowerToGpu.cpp
  CUDA/Multiplier.cpp
  CUDA/Prelude.cpp
  CUDA/Printer.cpp
  CUDA/RowReducer.cpp
  CUDA/Spelling.cpp
  CUDA/StagedOperand.cpp
  CUDA/ThreadBlock.cpp
  CUDA/Tile.cpp
  CUDA/TileLoops.cpp
  CUDA/WidenArithmetic.cpp
  LINK FusionSchedule)
