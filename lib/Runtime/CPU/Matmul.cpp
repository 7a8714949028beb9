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

struct Tiling {
  explicit Tiling(const Matmul &matmul);
  void chooseTile();

  int64_t countTiles(int axis) const {
    return (sizes[axis] + tile[axis] - 1) / tile[axis];
  }
  int64_t countTiles() const {
    return countTiles(0) * countTiles(1) * countTiles(2);
  }
  /// A bf16 result is summed in f32, in the thread's scratch memory.
  bool isNarrow() const { return matmul.resultType == ElementType::BF16; }
  /// Whether it has one row, and takes as long as reading its matrix. Very long
  /// sums are left to the libraries, which add them in blocks.
  bool isVector() const {
    return matmul.m == 1 && matmul.k <= 1 << 16 &&
           matmul.a.type != ElementType::F64;
  }
  GemmShape getShape(const Extents &size) const;
  /// Multiplies the tile of `size` at `start`.
  Status run(const Gemm &gemm, std::span<void *const> buffers,
             const Extents &start, const Extents &size) const;

  Matmul matmul;
  Extents sizes, tile;
};

class PreparedMatmul : public PreparedCall {
public:
  Status createGemms(const Tiling &tiling, bool isSized);
  Status run(const Problem &problem, std::span<void *const> buffers,
             void *scratch, const Threads &threads) const override;

private:
  /// By the tile's size, which is smaller at the edges.
  std::map<Extents, std::shared_ptr<const Gemm>> gemms;
  /// In their place, if the sizes depend on the call: by each operand's order.
  std::map<std::pair<bool, bool>, std::shared_ptr<const Gemm>> openGemms;
};
} // namespace

Tiling::Tiling(const Matmul &problem)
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
void Tiling::chooseTile() {
  if (isVector()) {
    // Across a matrix whose rows are strided, a tile still reads long runs.
    constexpr int64_t tileElements = 1 << 16;
    int64_t unit = matmul.b.isKMajor ? 16 : 384;
    int64_t tiles =
        std::max<int64_t>(std::min(matmul.n * matmul.k / tileElements,
                                   (matmul.n + unit - 1) / unit),
                          1);
    tile[2] =
        std::min((matmul.n + 16 * tiles - 1) / (16 * tiles) * 16, matmul.n);
    tile[0] =
        std::clamp<int64_t>(tileElements / (tile[2] * matmul.k), 1, sizes[0]);
    return;
  }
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

GemmShape Tiling::getShape(const Extents &size) const {
  const Extents &sums = isNarrow() ? size : sizes;
  return {size[0],  size[1],           size[2],
          matmul.k, matmul.a,          matmul.b,
          sums[2],  sums[1] * sums[2], matmul.addend != Matmul::Addend::None};
}

Status PreparedMatmul::createGemms(const Tiling &tiling, bool isSized) {
  if (tiling.isVector() && !isSized)
    return {};
  for (unsigned edges = 0; edges < 8; ++edges) {
    Extents size = tiling.tile;
    for (int axis = 0; axis < 3; ++axis)
      if (edges >> axis & 1)
        size[axis] = (tiling.sizes[axis] - 1) % tiling.tile[axis] + 1;
    // A size of 1 may change an operand's order.
    GemmShape shape = tiling.getShape(size);
    shape.a.isKMajor |= isSized && edges & 1;
    shape.b.isKMajor &= !(isSized && edges & 2);
    auto &gemm =
        isSized ? openGemms[{shape.a.isKMajor, shape.b.isKMajor}] : gemms[size];
    if (gemm)
      continue;
    auto created = shape.a.type == ElementType::F64
                       ? createBlasGemm(shape)
                       : createOneDnnGemm(shape, isSized);
    FUSION_TRY(created);
    gemm = *created;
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

Status Tiling::run(const Gemm &gemm, std::span<void *const> buffers,
                   const Extents &start, const Extents &size) const {
  GemmShape shape = getShape(size);
  uint64_t gemmBytes = (gemm.getScratchBytes(shape) + 63) / 64 * 64;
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
      gemm.run(shape, locate(buffers[0], matmul.a, start[0], start[1]),
               locate(buffers[1], matmul.b, start[0], start[2]),
               isNarrow() ? sums : advance(buffers.back(), getOffset(0), type),
               *scratch));
  for (int64_t row = 0; isNarrow() && row < rows; ++row)
    std::transform(sums + row * length, sums + (row + 1) * length,
                   static_cast<uint16_t *>(buffers.back()) + getOffset(row),
                   roundToBf16);
  return {};
}

Status PreparedMatmul::run(const Problem &problem,
                           std::span<void *const> buffers, void *,
                           const Threads &threads) const {
  Tiling t(std::get<Matmul>(problem));
  auto runTile = [&](int64_t index) {
    int64_t line = index / t.countTiles(2);
    Extents start{line / t.countTiles(1), line % t.countTiles(1),
                  index % t.countTiles(2)},
        size;
    for (int axis = 0; axis < 3; ++axis) {
      start[axis] *= t.tile[axis];
      size[axis] = std::min(t.tile[axis], t.sizes[axis] - start[axis]);
    }
    if (t.isVector())
      return t.run(getVectorGemm(), buffers, start, size);
    const Gemm &gemm =
        gemms.empty()
            ? *openGemms.at({t.matmul.a.isKMajor, t.matmul.b.isKMajor})
            : *gemms.at(size);
    return t.run(gemm, buffers, start, size);
  };
  return threads.tryEachRange(t.countTiles(), t.countTiles(),
                              [&](int64_t first, int64_t end) -> Status {
                                for (int64_t index = first; index < end;
                                     ++index)
                                  FUSION_TRY(runTile(index));
                                return {};
                              });
}

Preparation Libraries::prepareNew(const Matmul &matmul, bool isSized) {
  if (matmul.isScaled() || matmul.a.type == ElementType::F16)
    return makeError("the CPU's libraries take no {}; legalize the dots for a "
                     "CPU, which widens it",
                     toString(matmul.a.type));
  auto call = std::make_shared<PreparedMatmul>();
  FUSION_TRY(call->createGemms(Tiling(matmul), isSized));
  return call;
}
