#ifndef FUSION_LIB_TRANSFORMS_MINCUT_H
#define FUSION_LIB_TRANSFORMS_MINCUT_H

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SmallVector.h"

#include <limits>
#include <vector>

namespace fusion {

/// A flow network, for finding its cheapest cut.
class MinCut {
public:
  static constexpr uint32_t source = 0, sink = 1;
  static constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();

  uint32_t addNode();
  void addEdge(uint32_t from, uint32_t to, int64_t capacity = unbounded);

  /// The nodes on the sink's side of the cheapest cut that is nearest to it.
  /// Every path must have a bounded edge.
  llvm::BitVector solve();

private:
  struct Edge {
    uint32_t to;
    int64_t spare;
  };
  /// An edge's reverse is its neighbour here: their indices differ in bit 0.
  std::vector<Edge> edges;
  std::vector<llvm::SmallVector<uint32_t, 4>> outgoing{2};
};

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_MINCUT_H
