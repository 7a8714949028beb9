#ifndef FUSION_LIB_TRANSFORMS_FUSER_GROUPORDER_H
#define FUSION_LIB_TRANSFORMS_FUSER_GROUPORDER_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SetVector.h"

#include <optional>
#include <vector>

namespace fusion {

using GroupId = uint32_t;
using GroupSet = llvm::SmallSetVector<GroupId, 4>;

/// Keeps groups in topological order while they merge, so that a search for
/// paths between two looks only at those that stand between them.
class GroupOrder {
public:
  using Neighbours = llvm::function_ref<GroupSet(GroupId)>;

  /// What merging two groups entails.
  struct Merge {
    /// The two, and all groups on paths between them, the earliest first.
    GroupSet members;
    /// The other groups between them that must come before, and after, the
    /// merged one.
    llvm::SmallVector<GroupId> before, after;
  };

  /// Adds a group that comes after all others.
  void append() { ranks.push_back(ranks.size()); }

  /// Gives up where too many groups stand between `a` and `b`.
  std::optional<Merge> plan(GroupId a, GroupId b, Neighbours getProducers,
                            Neighbours getConsumers) const;

  /// Records that the members have become the first of them.
  void commit(const Merge &merge);

private:
  std::vector<uint32_t> ranks;
};

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_FUSER_GROUPORDER_H
