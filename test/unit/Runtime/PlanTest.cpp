#include "fusion/Runtime/Plan.h"

#include <gtest/gtest.h>

#include <random>

using namespace fusion;

namespace {
BufferId addTemporary(Plan &plan, uint64_t bytes) {
  plan.buffers.push_back({Buffer::Kind::Temporary, bytes});
  return plan.buffers.size() - 1;
}

TEST(PlanTest, CountsWhatAStepReadsAndWrites) {
  Plan plan;
  Step step{"step",
            {addTemporary(plan, 10), addTemporary(plan, 200)},
            {addTemporary(plan, 3000)}};
  EXPECT_EQ(getBytesMoved(plan, step), 3210U);
}

TEST(PlanTest, RunsALongChainInTwoBuffers) {
  Plan plan;
  plan.buffers.push_back({Buffer::Kind::Argument, 1 << 20});
  for (BufferId input = 0; input < 100000; ++input)
    plan.steps.push_back({"step", {input}, {addTemporary(plan, 1000)}});
  layOutWorkspace(plan);
  EXPECT_EQ(plan.workspaceBytes, 2048U);
}

TEST(PlanTest, JoinsNeighbouringGaps) {
  Plan plan;
  BufferId a = addTemporary(plan, 512), b = addTemporary(plan, 512);
  BufferId kept = addTemporary(plan, 256), large = addTemporary(plan, 1024);
  plan.steps = {{"", {}, {a, b}}, {"", {a, b}, {kept}}, {"", {kept}, {large}}};
  layOutWorkspace(plan);
  EXPECT_EQ(plan.workspaceBytes, 1280U);
}

TEST(PlanTest, NeverOverlapsLiveBuffers) {
  constexpr BufferId count = 400;
  Plan plan;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): repeatable
  std::vector<BufferId> lastRead(count);
  plan.steps.resize(count + 30);
  for (BufferId id = 0; id < count; ++id) {
    plan.steps[id].writes.push_back(addTemporary(plan, 1 + random() % 5000));
    lastRead[id] = id + 1 + random() % 30;
    plan.steps[lastRead[id]].reads.push_back(id);
  }
  layOutWorkspace(plan);

  for (BufferId id = 0; id < count; ++id) {
    const Buffer &a = plan.buffers[id];
    ASSERT_EQ(a.offset % 256, 0U);
    ASSERT_LE(a.offset + a.bytes, plan.workspaceBytes);
    for (BufferId later = id + 1; later <= lastRead[id] && later < count;
         ++later) {
      const Buffer &b = plan.buffers[later];
      ASSERT_TRUE(a.offset + a.bytes <= b.offset ||
                  b.offset + b.bytes <= a.offset);
    }
  }
  EXPECT_LT(plan.workspaceBytes, 30U * 5120);
}
} // namespace
