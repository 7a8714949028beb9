// A CPU overlaps a loop's iterations only as far as it can see ahead, which is
// some hundred instructions. Where one iteration is a chain about that long, it
// waits for each link. So the loop runs in strips, and over each strip once for
// each part of the chain, with the values in between on the stack.

#include "Expansions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace fusion;

/// In instructions, and in iterations.
static constexpr int stageLength = 10;
static constexpr int64_t stripLength = 16;
/// A load and its widening are cheaper to repeat than to keep.
static constexpr int repeatedLength = 3;
static constexpr int64_t maxStripBytes = 64 << 10;

namespace {
/// An op that may run before the stores of earlier iterations.
struct Link {
  /// The longest chains of vector instructions that end, and start, with it.
  int depth = 0, height = 0;
};

class ChainSplitter {
public:
  explicit ChainSplitter(scf::ForOp loop) : loop(loop) {}
  void run();

private:
  bool isLink(Operation &op) const;
  void measure();
  /// The ops above `height` whose results are needed at or below it.
  SmallVector<Operation *> getCrossing(int height) const;
  void buildStages(ArrayRef<int> cuts);

  scf::ForOp loop;
  llvm::MapVector<Operation *, Link> links;
  int length = 0;
};
} // namespace

static int getLength(Operation *op) {
  if (!isa<VectorType>(op->getResult(0).getType()) ||
      isa<arith::BitcastOp, arith::ConstantOp, vector::BroadcastOp>(op))
    return 0;
  return isa<arith::DivFOp, math::SqrtOp, vector::GatherOp>(op) ? 4 : 1;
}

/// An iteration reads no element of a tensor that another one writes. Only
/// accumulators carry values from one to the next.
bool ChainSplitter::isLink(Operation &op) const {
  auto isReady = [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    if (isa_and_nonnull<memref::AllocaOp>(source))
      return llvm::none_of(operand.getUsers(), [&](Operation *user) {
        return loop->isAncestor(user) && hasEffect<MemoryEffects::Write>(user);
      });
    return !source || source->getParentOp() != loop || links.contains(source);
  };
  return op.getNumResults() == 1 && op.getNumRegions() == 0 &&
         wouldOpBeTriviallyDead(&op) && llvm::all_of(op.getOperands(), isReady);
}

void ChainSplitter::measure() {
  for (Operation &op : *loop.getBody()) {
    if (!isLink(op))
      continue;
    int depth = 0;
    for (Value operand : op.getOperands())
      depth = std::max(depth, links.lookup(operand.getDefiningOp()).depth);
    links[&op].depth = depth + getLength(&op);
  }
  for (auto &[op, link] : llvm::reverse(links)) {
    for (Operation *user : op->getUsers())
      link.height = std::max(link.height, links.lookup(user).height);
    link.height += getLength(op);
    length = std::max(length, link.height);
  }
}

SmallVector<Operation *> ChainSplitter::getCrossing(int height) const {
  SmallVector<Operation *> crossing;
  for (const auto &[op, link] : links)
    if (link.height > height && link.depth > repeatedLength &&
        llvm::any_of(op->getUsers(), [&](Operation *user) {
          return links.lookup(user).height <= height;
        }))
      crossing.push_back(op);
  return crossing;
}

/// Each stage clones all that comes before its cut. What it loads instead, or
/// does not need, is dead.
void ChainSplitter::buildStages(ArrayRef<int> cuts) {
  Emitter e(loop.getLoc(), loop);
  Value end = loop.getUpperBound(), step = e.index(stripLength);
  e.loop("strip", loop.getLowerBound(), end, step, [&](Value first) {
    Value last = e.make<arith::MinUIOp>(e.add(first, step), end);
    llvm::MapVector<Operation *, Value> kept;
    for (int cut : cuts) {
      e.loop("slot", first, last, loop.getStep(), [&](Value slot) {
        Value place = e.make<arith::SubIOp>(slot, first);
        IRMapping values;
        values.map(loop.getInductionVar(), slot);
        for (const auto &[op, link] : links)
          if (Value memory = kept.lookup(op))
            values.map(op->getResult(0),
                       e.make<memref::LoadOp>(memory, place).getResult());
          else if (link.height > cut)
            e.clone(*op, values);
        for (Operation *op : getCrossing(cut)) {
          if (kept.contains(op))
            continue;
          Value value = values.lookup(op->getResult(0));
          kept[op] = cpu::allocateOnStack(e, stripLength, value.getType());
          e.make<memref::StoreOp>(value, kept[op], place);
        }
      });
    }

    loop->moveBefore(e.getBlock(), e.getInsertionPoint());
    loop.setLowerBound(first);
    loop.setUpperBound(last);
    e.setInsertionPointToStart(loop.getBody());
    Value place = e.make<arith::SubIOp>(loop.getInductionVar(), first);
    for (auto [op, memory] : kept)
      op->replaceAllUsesWith(e.make<memref::LoadOp>(memory, place));
  });
}

void ChainSplitter::run() {
  measure();
  int stages = length / stageLength;
  SmallVector<int> cuts;
  int64_t bytes = 0;
  for (int stage = stages - 1; stage > 0; --stage) {
    // Of the places nearby, the one that the fewest values cross.
    int even = length * stage / stages, best = even;
    for (int cut : {even - 1, even + 1, even - 2, even + 2, even - 3, even + 3})
      if (getCrossing(cut).size() < getCrossing(best).size())
        best = cut;
    cuts.push_back(best);
    for (Operation *op : getCrossing(best))
      bytes += stripLength *
               int64_t(DataLayout().getTypeSize(op->getResult(0).getType()));
  }
  if (!cuts.empty() && bytes <= maxStripBytes)
    buildStages(cuts);
}

void cpu::splitLongChains(Operation *root) {
  SmallVector<scf::ForOp> innermost;
  root->walk([&](scf::ForOp loop) {
    auto stop = [](scf::ForOp) { return WalkResult::interrupt(); };
    if (!loop.getBody()->walk(stop).wasInterrupted() &&
        loop.getNumResults() == 0 && matchPattern(loop.getStep(), m_One()))
      innermost.push_back(loop);
  });
  for (scf::ForOp loop : innermost)
    ChainSplitter(loop).run();
}
