#include "Decode/Layout.h"

#include <algorithm>

namespace fusion::sim {
namespace {

constexpr uint32_t last = ~0U;

std::vector<BlockIndex> getSuccessors(const BasicBlock &block) {
  std::vector<BlockIndex> successors;
  if (!block.steps.empty() && block.steps.back().hasTarget())
    successors.push_back(block.steps.back().immediate);
  if (block.next)
    successors.push_back(*block.next);
  return successors;
}

void redirect(BasicBlock &block, BlockIndex from, BlockIndex to) {
  if (block.next == from)
    block.next = to;
  if (!block.steps.empty() && block.steps.back().hasTarget() &&
      block.steps.back().immediate == from)
    block.steps.back().immediate = to;
}

std::vector<BlockIndex>
getReversePostOrder(const std::vector<BasicBlock> &blocks) {
  std::vector<BlockIndex> order, stack{0};
  std::vector<bool> seen(blocks.size());
  seen[0] = true;
  while (!stack.empty()) {
    std::vector<BlockIndex> successors = getSuccessors(blocks[stack.back()]);
    auto unseen = std::ranges::find_if(
        successors, [&](BlockIndex block) { return !seen[block]; });
    if (unseen != successors.end()) {
      seen[*unseen] = true;
      stack.push_back(*unseen);
    } else {
      order.push_back(stack.back());
      stack.pop_back();
    }
  }
  std::ranges::reverse(order);
  return order;
}

/// Gives each loop one latch, and sorts blocks by the ranks of the loop headers
/// around them and then by their own. That keeps each loop in one piece.
std::vector<BlockIndex> orderBlocks(std::vector<BasicBlock> &blocks) {
  std::vector<BlockIndex> order = getReversePostOrder(blocks);
  std::vector<uint32_t> ranks(blocks.size());
  std::vector<std::vector<BlockIndex>> predecessors(blocks.size());
  for (uint32_t rank = 0; rank < order.size(); ++rank) {
    ranks[order[rank]] = rank;
    for (BlockIndex successor : getSuccessors(blocks[order[rank]]))
      predecessors[successor].push_back(order[rank]);
  }

  std::vector<std::vector<uint32_t>> keys(blocks.size());
  for (uint32_t rank = 0, count = order.size(); rank < count; ++rank) {
    BlockIndex header = order[rank], latch = blocks.size();
    keys[header].push_back(rank);
    std::vector<BlockIndex> members;
    for (BlockIndex source : predecessors[header]) {
      if (ranks[source] < rank)
        continue;
      members.push_back(source);
      redirect(blocks[source], header, latch);
    }
    if (members.empty())
      continue;
    blocks.push_back({{}, header});
    order.push_back(latch);
    keys.push_back(std::vector(keys[header]));
    keys[latch].push_back(last);
    while (!members.empty()) {
      BlockIndex member = members.back();
      members.pop_back();
      std::vector<uint32_t> &key = keys[member];
      if (ranks[member] < rank || (!key.empty() && key.back() == rank))
        continue;
      key.push_back(rank);
      members.insert(members.end(), predecessors[member].begin(),
                     predecessors[member].end());
    }
  }
  std::ranges::sort(
      order, [&](BlockIndex a, BlockIndex b) { return keys[a] < keys[b]; });
  return order;
}

} // namespace

std::vector<Step> layOut(std::vector<BasicBlock> blocks) {
  std::vector<BlockIndex> order = orderBlocks(blocks);
  std::vector<Step> steps;
  std::vector<uint32_t> positions(blocks.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const BasicBlock &block = blocks[order[i]];
    positions[order[i]] = steps.size();
    steps.insert(steps.end(), block.steps.begin(), block.steps.end());
    if (block.next && (i + 1 == order.size() || order[i + 1] != block.next))
      steps.push_back({.kind = Step::Jump, .immediate = *block.next});
  }
  for (Step &step : steps)
    if (step.hasTarget())
      step.immediate = positions[step.immediate];
  return steps;
}

} // namespace fusion::sim
