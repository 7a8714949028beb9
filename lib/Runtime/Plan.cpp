#include "fusion/Runtime/Plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

using namespace fusion;

uint64_t fusion::getBytesMoved(const Plan &plan, const Step &step) {
  uint64_t bytes = 0;
  for (const std::vector<BufferId> *list : {&step.reads, &step.writes})
    for (BufferId id : *list)
      bytes += plan.buffers[id].bytes;
  return bytes;
}

namespace {
/// A best-fit allocator over a range that grows on demand.
class Arena {
public:
  uint64_t allocate(uint64_t bytes) {
    auto fit = gapsBySize.lower_bound({bytes, 0});
    if (fit == gapsBySize.end()) {
      uint64_t offset = top;
      top += bytes;
      peak = std::max(peak, top);
      return offset;
    }
    auto [size, offset] = *fit;
    removeGap(offset);
    if (size > bytes)
      addGap(offset + bytes, size - bytes);
    return offset;
  }

  void release(uint64_t offset, uint64_t bytes) {
    uint64_t end = offset + bytes;
    if (gaps.contains(end))
      end += removeGap(end);
    if (auto next = gaps.lower_bound(offset); next != gaps.begin()) {
      auto [previous, size] = *std::prev(next);
      if (previous + size == offset)
        offset -= removeGap(previous);
    }
    if (end == top)
      top = offset;
    else
      addGap(offset, end - offset);
  }

  uint64_t getPeak() const { return peak; }

private:
  void addGap(uint64_t offset, uint64_t size) {
    gaps.emplace(offset, size);
    gapsBySize.emplace(size, offset);
  }
  uint64_t removeGap(uint64_t offset) {
    uint64_t size = gaps.extract(offset).mapped();
    gapsBySize.erase({size, offset});
    return size;
  }

  std::map<uint64_t, uint64_t> gaps;
  std::set<std::pair<uint64_t, uint64_t>> gapsBySize;
  uint64_t top = 0;
  uint64_t peak = 0;
};
} // namespace

static uint64_t getPaddedSize(const Buffer &buffer) {
  constexpr uint64_t alignment = Plan::workspaceAlignment;
  return (buffer.bytes + alignment - 1) / alignment * alignment;
}

/// Calls `visit` with each buffer that `step` or its fallback may touch.
template <typename Visit>
static void forEachBuffer(const Step &step, const Visit &visit) {
  std::ranges::for_each(step.reads, visit);
  std::ranges::for_each(step.writes, visit);
  if (const auto *call = std::get_if<LibraryCall>(&step.action)) {
    visit(call->scratch);
    for (const Step &substitute : call->fallback)
      forEachBuffer(substitute, visit);
  }
}

void fusion::layOutWorkspace(Plan &plan) {
  std::vector<std::vector<BufferId>> born(plan.steps.size());
  std::vector<std::optional<size_t>> lastUse(plan.buffers.size());
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    forEachBuffer(plan.steps[index], [&](BufferId id) {
      const Buffer &buffer = plan.buffers[id];
      if (buffer.kind != Buffer::Kind::Temporary || buffer.bytes == 0)
        return;
      if (!lastUse[id])
        born[index].push_back(id);
      lastUse[id] = index;
    });
  }

  Arena arena;
  std::vector<std::vector<BufferId>> dying(plan.steps.size());
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    // Small buffers would break up the gaps that large ones need.
    std::ranges::sort(born[index], std::greater(), [&](BufferId id) {
      return std::pair(plan.buffers[id].bytes, id);
    });
    for (BufferId id : born[index]) {
      plan.buffers[id].offset = arena.allocate(getPaddedSize(plan.buffers[id]));
      dying[*lastUse[id]].push_back(id);
    }
    for (BufferId id : dying[index])
      arena.release(plan.buffers[id].offset, getPaddedSize(plan.buffers[id]));
  }
  plan.workspaceBytes = arena.getPeak();
}
