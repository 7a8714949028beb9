#ifndef FUSION_LIB_CODEGEN_CUDA_TILE_H
#define FUSION_LIB_CODEGEN_CUDA_TILE_H

#include "../Evaluator.h"
#include "ThreadBlock.h"

namespace fusion {

/// The shared memory through which one access is transposed. It is row-major,
/// so the kernel's loops use it like any other buffer.
///
/// For FP8, a tile is 128 x 128. On the other side, a thread takes one word
/// from each of 16 rows, transposes them into four vectors of 16 bytes, and
/// eight threads together cover 128 consecutive bytes of global memory.
class Tile {
public:
  Tile(Emitter &e, ThreadBlock &block, const GpuKernel &kernel,
       const StagedAccess &access, const Buffers &buffers);

  /// Where a row and a column slot, both counted within the tile, are in it.
  mlir::Value getOffset(mlir::Value row, mlir::Value columnSlot) const;

  /// Copies the tile from or to global memory. `firstColumn` is a slot.
  void transfer(mlir::Value firstRow, mlir::Value firstColumn,
                mlir::Value rows) const;

  const StagedAccess &access;
  mlir::Value memory;

private:
  Emitter &e;
  ThreadBlock &block;
  const GpuKernel &kernel;
  mlir::Value global;
  IndexExpr globalOffset;
};

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_CUDA_TILE_H
