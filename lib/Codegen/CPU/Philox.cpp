// Each of Philox's 32-bit words lies in a 64-bit lane, where its products fit.

#include "Expansions.h"

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

static constexpr int64_t lanesPerCounter = 8;
static constexpr uint32_t wordMask = 0xffffffff;

/// The low and the high 64 bits that Philox4x32-10 gives for `counter`.
static std::pair<Lanes, Lanes> scramble(Lanes counter, Lanes key,
                                        Lanes offset) {
  Lanes c0 = counter & wordMask, c1 = counter >> 32;
  Lanes c2 = counter.like(offset & wordMask), c3 = counter.like(offset >> 32);
  Lanes k0 = key & wordMask, k1 = key >> 32;
  for (int round = 0; round < 10; ++round) {
    Lanes p0 = c0 * 0xd2511f53, p1 = c2 * 0xcd9e8d57;
    c0 = ((p1 >> 32) ^ c1 ^ k0) & wordMask;
    c2 = ((p0 >> 32) ^ c3 ^ k1) & wordMask;
    c1 = p1;
    c3 = p0;
    k0 = k0 + 0x9e3779b9;
    k1 = k1 + 0xbb67ae85;
  }
  Lanes low = c0 | (c1 << 32);
  return {low, c2 | (c3 << 32)};
}

/// `count` numbers from `first` on.
static Lanes countFrom(Lanes first, int64_t count) {
  Emitter &e = first.getEmitter();
  auto steps = llvm::to_vector(llvm::seq(count));
  return Lanes(e, e.constant(cast<TypedAttr>(e.getI64VectorAttr(steps)))) +
         first;
}

Value cpu::expandPhilox(Emitter &e, PhiloxOp op) {
  Lanes key(e, op.getKey()), offset(e, op.getOffset());
  Lanes position =
      Lanes(e, op.getFirst()).convert<arith::IndexCastUIOp>(e.getI64Type());
  int64_t count = Lanes(e, op).getCount();
  if (position.getCount() == 1 && count >= lanesPerCounter) {
    int64_t counters = count / lanesPerCounter;
    auto [low, high] =
        scramble(countFrom(position >> 3, counters), key, offset);
    SmallVector<int64_t> picks;
    for (int64_t i : llvm::seq(counters))
      picks.append({i, counters + i});
    Value halves = e.make<vector::ShuffleOp>(low, high, picks);
    Value lanes = e.make<vector::BitCastOp>(
        VectorType::get(count, e.getI16Type()), halves);
    return Lanes(e, lanes).resize(32);
  }

  if (position.getCount() < count)
    position = countFrom(position, count);
  auto [low, high] = scramble(position >> 3, key, offset);
  Lanes half = high.unless((position & 4).equals(0), low);
  return (half >> ((position & 3) * 16)).resize(32) & 0xffff;
}
