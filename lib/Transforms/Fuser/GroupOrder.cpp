#include "GroupOrder.h"

using namespace llvm;
using namespace fusion;

/// Bounds each search, which keeps the fuser near linear in the program.
static constexpr size_t maxVisited = 512;

std::optional<GroupOrder::Merge>
GroupOrder::plan(GroupId a, GroupId b, Neighbours getProducers,
                 Neighbours getConsumers) const {
  auto isEarlier = [&](GroupId x, GroupId y) { return ranks[x] < ranks[y]; };
  if (isEarlier(b, a))
    std::swap(a, b);
  auto reach = [&](GroupId start, Neighbours getNext) {
    GroupSet reached;
    reached.insert(start);
    for (size_t i = 0; i < reached.size() && reached.size() <= maxVisited; ++i)
      for (GroupId next : getNext(reached[i]))
        if (isEarlier(a, next) && isEarlier(next, b))
          reached.insert(next);
    return reached;
  };
  GroupSet downstream = reach(a, getConsumers);
  GroupSet upstream = reach(b, getProducers);
  if (std::max(downstream.size(), upstream.size()) > maxVisited)
    return std::nullopt;

  Merge merge;
  merge.members.insert(a);
  merge.members.insert(b);
  for (GroupId group : drop_begin(downstream)) {
    if (upstream.contains(group))
      merge.members.insert(group);
    else
      merge.after.push_back(group);
  }
  for (GroupId group : drop_begin(upstream))
    if (!downstream.contains(group))
      merge.before.push_back(group);
  llvm::sort(merge.before, isEarlier);
  llvm::sort(merge.after, isEarlier);
  return merge;
}

void GroupOrder::commit(const Merge &merge) {
  // The affected groups share out their own ranks, so no other group moves.
  SmallVector<uint32_t> pool;
  for (GroupId group :
       concat<const GroupId>(merge.before, merge.members, merge.after))
    pool.push_back(ranks[group]);
  llvm::sort(pool);
  for (auto [group, rank] : zip(merge.before, pool))
    ranks[group] = rank;
  ranks[merge.members.front()] = pool[merge.before.size()];
  for (auto [group, rank] : zip(reverse(merge.after), reverse(pool)))
    ranks[group] = rank;
}
