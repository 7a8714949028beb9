#include "MinCut.h"

using namespace fusion;

uint32_t MinCut::addNode() {
  outgoing.emplace_back();
  return outgoing.size() - 1;
}

void MinCut::addEdge(uint32_t from, uint32_t to, int64_t capacity) {
  outgoing[from].push_back(edges.size());
  edges.push_back({to, capacity});
  outgoing[to].push_back(edges.size());
  edges.push_back({from, 0});
}

/// Edmonds and Karp's algorithm. Searching backwards from the sink leaves, at
/// the end, exactly the nodes that can still reach it.
llvm::BitVector MinCut::solve() {
  std::vector<uint32_t> towardsSink(outgoing.size());
  while (true) {
    llvm::BitVector reaches(outgoing.size());
    reaches.set(sink);
    std::vector<uint32_t> queue{sink};
    for (size_t next = 0; next < queue.size() && !reaches[source]; ++next) {
      for (uint32_t edge : outgoing[queue[next]]) {
        uint32_t from = edges[edge].to;
        if (reaches[from] || edges[edge ^ 1].spare == 0)
          continue;
        reaches.set(from);
        towardsSink[from] = edge ^ 1;
        queue.push_back(from);
      }
    }
    if (!reaches[source])
      return reaches;

    llvm::SmallVector<uint32_t> path;
    int64_t flow = unbounded;
    for (uint32_t node = source; node != sink; node = edges[path.back()].to) {
      path.push_back(towardsSink[node]);
      flow = std::min(flow, edges[path.back()].spare);
    }
    for (uint32_t edge : path) {
      edges[edge].spare -= flow;
      edges[edge ^ 1].spare += flow;
    }
  }
}
