#include "Packing.h"
#include "Tile.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace fusion;

void cpu::prefetchLoads(Emitter &e, Evaluator &at, const KernelForm &operand,
                        ArrayRef<Store> wanted, int64_t lanes, Cache cache) {
  SetVector<NodeId> needed;
  for (const Store &store : wanted)
    needed.insert(store.node);
  for (size_t next = 0; next < needed.size(); ++next) {
    const Node &node = operand.nodes[needed[next]];
    needed.insert_range(node.operands);
    // A lookup would read past its indices.
    if (node.kind != Node::Kind::Load || !node.guards.empty() ||
        !llvm::all_of(node.operands,
                      [](NodeId id) { return id == KernelForm::batchNode; }) ||
        !node.index.dependsOn(Variable::Row))
      continue;
    constexpr int64_t sample = 256;
    int64_t advance = operand.laneAxis == Variable::Row
                          ? node.index.evaluate(sample, 0)
                          : node.index.evaluate(0, sample);
    advance -= node.index.evaluate(0, 0);
    if (advance <= 0 || advance > sample)
      continue;
    Value offset = at.getOffset(needed[next]);
    for (int64_t lane = 0; lane * sample < lanes * advance;
         lane += cacheLineBytes / getByteSize(node.getElementType()))
      e.make<memref::PrefetchOp>(
          at.getBuffer(node.value), e.add(offset, e.index(lane)),
          /*isWrite=*/false,
          /*localityHint=*/uint32_t(cache), /*isDataCache=*/true);
  }
}

SmallVector<Value> cpu::turn(Emitter &e, int64_t lanes, int64_t side,
                             function_ref<Value(int64_t)> load) {
  SmallVector<Value> vectors;
  for (int64_t i : llvm::seq(side)) {
    SmallVector<Value> pieces;
    for (int64_t line = i; line < lanes; line += side)
      pieces.push_back(load(line));
    vectors.push_back(e.concatenate(pieces));
  }
  transposeSquares(e, vectors);
  return vectors;
}
