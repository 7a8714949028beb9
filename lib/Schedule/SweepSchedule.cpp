#include "fusion/Schedule/SweepSchedule.h"
#include "fusion/Dialect/IndexingBuilder.h"
#include "fusion/Schedule/CpuSchedule.h"
#include "fusion/Schedule/GpuSchedule.h"

using namespace mlir;
using namespace fusion;

SweepSchedule::SweepSchedule(SweepOpInterface op, const Target &target) {
  Value x = op->getOperand(0);
  Sizes sizes = sizesOf(x);
  int64_t axis = normalizeAxis(op.getAxis(), x);
  outer = product(ArrayRef(sizes).take_front(axis));
  turns = length = sizes[axis];
  inner = product(ArrayRef(sizes).drop_front(axis + 1));
  bytes = bytesOf(x) * 2;
  auto put = dyn_cast<PutOp>(*op);
  if (put) {
    turns = Selection::of(put).getCount();
    bytes =
        bytesOf(put.getIndices()) +
        bytesOf(put.getUpdates()) * (put.getKind() == ScatterKind::Add ? 3 : 2);
  }

  if (const auto *gpu = std::get_if<GpuTarget>(&target)) {
    threads = getSlots().getMax() > warpSize ? 4 * warpSize : warpSize;
    blocks = getSlots().ceilDiv(threads);
    // An update waits for memory about so many times as long as an index takes.
    constexpr int64_t mostOwners = 16;
    if (put && blocks.getEstimate() < 4 * gpu->getSmCount() &&
        std::min(length.getEstimate(), turns.getEstimate()) >= mostOwners)
      owners = mostOwners;
    blocks *= owners;
  } else {
    if (inner.getMax() >= 4 && !(put && put.getAlong()))
      lanes =
          std::min<int64_t>(cacheLineBytes / getByteSize(elementTypeOf(x)), 32);
    blocks = getSlots();
    threads = Size::min(
        Size::max(bytes.floorDiv(CpuSchedule::bytesPerThread), 1), 1024);
  }
  cost.bytes = bytes.getEstimate();
  cost.blocks = blocks.getEstimate();
}

std::string SweepSchedule::describe() const {
  return fmt::format(
      "in order: {} x {}, {}, {}{}", formatCount(outer * inner, "line"),
      formatCount(turns, "turn"), formatCount(Size(lanes), "lane"),
      formatCount(blocks, "block"),
      owners > 1 ? fmt::format(", {} to a line", owners) : "");
}
