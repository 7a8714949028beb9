// Divides a Matmul into tiles, each of which one thread multiplies.
//
// Left to themselves, the libraries divide the work, and at times the sums, by
// the number of threads. Tiles depend on the shape alone, so the bits do too.

#include "Gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

using namespace fusion;
using namespace fusion::cpu;

/// In multiplications: less than this is not worth a thread, or a call.
static constexpr double tileWork = 1 << 21;

namespace {
/// Along the batch, m and n.
using Extents = std::array<int64_t, 3>;

class PreparedMatmul : public PreparedCall {
public:
  explicit PreparedMatmul(const Matmul &matmul);

  Status createGemms();
  Status run(std::span<void *const> buffers, void *scratch,
             const Threads &threads) const override;

private:
  void chooseTile();
  int64_t countTiles(int axis) const {
    return (sizes[axis] + tile[axis] - 1) / tile[axis];
  }
  int64_t countTiles() const {
    return countTiles(0) * countTiles(1) * countTiles(2);
  }
  /// A bf16 result is summed in f32, in the thread's scratch memory.
  bool isNarrow() const { return matmul.resultType == ElementType::BF16; }
  Status runTile(std::span<void *const> buffers, const Extents &start) const;

  Matmul matmul;
  Extents sizes, tile;
  /// By the tile's size, which is smaller at the edges.
  std::map<Extents, std::shared_ptr<const Gemm>> gemms;
};
} // namespace

PreparedMatmul::PreparedMatmul(const Matmul &problem)
    : matmul(problem), sizes{matmul.batch, matmul.m, matmul.n}, tile(sizes) {
  // A vector has both orders, and oneDNN takes it to be row-major.
  if (matmul.a.stride == 1 && !matmul.a.isKMajor)
    matmul.a = {matmul.a.type, true, matmul.k, matmul.a.batchStride};
  if (matmul.b.stride == 1 && matmul.b.isKMajor)
    matmul.b = {matmul.b.type, false, matmul.n, matmul.b.batchStride};
  chooseTile();
}

/// Each tile packs its operands anew, so the more tiles there are already, the
/// larger one must be to be halved.
void PreparedMatmul::chooseTile() {
  // Short sums take as long as writing their results.
  auto getWork = [&] {
    return double(tile[1]) * tile[2] * std::max<int64_t>(matmul.k, 32);
  };
  tile[0] = std::clamp<double>(tileWork / getWork(), 1, sizes[0]);
  while (getWork() >= 2 * tileWork) {
    int64_t &longer = tile[1] >= tile[2] ? tile[1] : tile[2];
    if (longer <= std::clamp<int64_t>(64 * countTiles(), 64, 1024))
      break;
    longer = (longer + 31) / 32 * 16;
  }
}

Status PreparedMatmul::createGemms() {
  for (unsigned edges = 0; edges < 8; ++edges) {
    Extents size = tile;
    for (int axis = 0; axis < 3; ++axis)
      if (edges >> axis & 1)
        size[axis] = (sizes[axis] - 1) % tile[axis] + 1;
    if (gemms.contains(size))
      continue;
    const Extents &sums = isNarrow() ? size : sizes;
    GemmShape shape{
        size[0],  size[1],           size[2],
        matmul.k, matmul.a,          matmul.b,
        sums[2],  sums[1] * sums[2], matmul.addend != Matmul::Addend::None};
    auto gemm = matmul.a.type == ElementType::F64 ? createBlasGemm(shape)
                                                  : createOneDnnGemm(shape);
    FUSION_TRY(gemm);
    gemms[size] = *gemm;
  }
  return {};
}

static uint16_t roundToBf16(float x) {
  auto bits = std::bit_cast<uint32_t>(x);
  return (x != x ? bits | 1 << 22 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static void *advance(void *address, int64_t elements, ElementType type) {
  return static_cast<std::byte *>(address) + elements * getByteWidth(type);
}

/// The first element of an operand that a tile needs.
static void *locate(void *address, const Matmul::Operand &operand,
                    int64_t batch, int64_t line) {
  return advance(address,
                 batch * operand.batchStride +
                     line * (operand.isKMajor ? operand.stride : 1),
                 operand.type);
}

Status PreparedMatmul::runTile(std::span<void *const> buffers,
                               const Extents &start) const {
  Extents size;
  for (int axis = 0; axis < 3; ++axis)
    size[axis] = std::min(tile[axis], sizes[axis] - start[axis]);
  const Gemm &gemm = *gemms.at(size);
  uint64_t gemmBytes = (gemm.getScratchBytes() + 63) / 64 * 64;
  uint64_t sumBytes = isNarrow() ? size[0] * size[1] * size[2] * 4 : 0;
  Result<std::byte *> scratch = getThreadScratch(gemmBytes + sumBytes);
  FUSION_TRY(scratch);
  auto *sums = reinterpret_cast<float *>(*scratch + gemmBytes);

  ElementType type = matmul.resultType;
  auto getOffset = [&](int64_t row) {
    int64_t batch = start[0] + row / size[1];
    return (batch * matmul.m + start[1] + row % size[1]) * matmul.n + start[2];
  };
  int64_t rows = size[0] * size[1], length = size[2];
  bool hasAddend = matmul.addend != Matmul::Addend::None;
  for (int64_t row = 0; hasAddend && row < rows; ++row) {
    void *from = advance(
        buffers[2],
        matmul.addend == Matmul::Addend::Row ? start[2] : getOffset(row), type);
    void *to = advance(buffers.back(), getOffset(row), type);
    if (auto *narrow = static_cast<uint16_t *>(from); isNarrow())
      std::transform(narrow, narrow + length, sums + row * length, widenBf16);
    else if (from != to)
      std::memcpy(to, from, length * getByteWidth(type));
  }

  FUSION_TRY(
      gemm.run(locate(buffers[0], matmul.a, start[0], start[1]),
               locate(buffers[1], matmul.b, start[0], start[2]),
               isNarrow() ? sums : advance(buffers.back(), getOffset(0), type),
               *scratch));
  for (int64_t row = 0; isNarrow() && row < rows; ++row)
    std::transform(sums + row * length, sums + (row + 1) * length,
                   static_cast<uint16_t *>(buffers.back()) + getOffset(row),
                   roundToBf16);
  return {};
}

Status PreparedMatmul::run(std::span<void *const> buffers, void *,
                           const Threads &threads) const {
  int64_t tiles = countTiles();
  return threads.tryEachRange(
      tiles, tiles, [&](int64_t first, int64_t end) -> Status {
        for (int64_t index = first; index < end; ++index) {
          int64_t line = index / countTiles(2);
          FUSION_TRY(runTile(buffers, {line / countTiles(1) * tile[0],
                                       line % countTiles(1) * tile[1],
                                       index % countTiles(2) * tile[2]}));
        }
        return {};
      });
}

Preparation Libraries::prepareNew(const Matmul &matmul, uint64_t) {
  if (matmul.isScaled() || matmul.a.type == ElementType::F16)
    return makeError("the CPU's libraries take no {}; legalize the dots for a "
                     "CPU, which widens it",
                     toString(matmul.a.type));
  auto call = std::make_shared<PreparedMatmul>(matmul);
  FUSION_TRY(call->createGemms());
  return call;
}
