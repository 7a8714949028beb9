// The counters, on kernels whose counts can be worked out.

#include "Harness.h"

using namespace fusion::test;

TEST(Counters, InstructionsCountOnceAndOnlyRunningLanes) {
  Simulator sim;
  // With the parameter's load and ret, all lanes run 6, and 8 lanes one more.
  CUfunction kernel = sim.loadPtx(wrapPtx(R"(
    mov.u32 %r0, %tid.x;
    setp.ge.u32 %p0, %r0, 8;
    @%p0 bra done;
    fma.rn.bf16x2 %r1, %r0, %r0, %r0;
    done: shfl.sync.bfly.b32 %r1, %r0, 1, 31, -1;)"));
  ASSERT_EQ(sim.run(kernel, 3, 40, CUdeviceptr{}), "");
  EXPECT_EQ(sim.getCounters().threadInstructions, 3 * (40 * 6 + 8));
  EXPECT_EQ(sim.getCounters().warpInstructions, 3 * (7 + 6));
}

TEST(Counters, LanesReconvergeWhereverTheirBranchIsPlaced) {
  Simulator sim;
  CUfunction kernel = sim.loadPtx(wrapPtx(R"(
    mov.u32 %r0, %tid.x; mov.u32 %r1, 0;
    loop: add.u32 %r1, %r1, 1;
    setp.eq.u32 %p0, %r0, %r1;
    @%p0 bra cold;
    setp.lt.u32 %p1, %r1, 10;
    @%p1 bra loop;
    ret;
    cold: bra loop;)"));
  ASSERT_EQ(sim.run(kernel, 1, 32, CUdeviceptr{}), "");
  // Ten iterations of 6, one of 5 for lane 10, and 4 outside the loop.
  EXPECT_EQ(sim.getCounters().warpInstructions, 10 * 6 + 5 + 4);
}

TEST(Counters, Sectors) {
  Simulator sim;
  CUfunction kernel = sim.load(R"(
    KERNEL k(const int *x, char *y, int stride, int offset) {
      y[t] = x[(t * stride + offset) % 1024];
    })");
  CUdeviceptr x = sim.upload(std::vector<int>(1024)), y = sim.allocate(32);
  for (auto [stride, offset, sectors] : {std::array{1, 0, 4},
                                         {1, 1, 5},
                                         {0, 0, 1},
                                         {2, 0, 8},
                                         {8, 0, 32},
                                         {512, 0, 2}}) {
    ASSERT_EQ(sim.run(kernel, 1, 32, x, y, stride, offset), "");
    EXPECT_EQ(sim.getCounters().globalLoadSectors, sectors) << stride;
    EXPECT_EQ(sim.getCounters().globalStoreSectors, 1);
  }
}

TEST(Counters, SectorsOfManyWarps) {
  Simulator sim;
  CUfunction kernel =
      sim.load("KERNEL k(const int *x, int *y) { y[t] = x[t + 1]; }");
  ASSERT_EQ(sim.run(kernel, 1, 128, sim.upload(std::vector<int>(129)),
                    sim.allocate(512)),
            "");
  EXPECT_EQ(sim.getCounters().globalLoadSectors, 4 * 5);
  EXPECT_EQ(sim.getCounters().globalStoreSectors, 4 * 4);
}

TEST(Counters, SectorsOfEachArgumentWithinOneAllocation) {
  Simulator sim;
  CUfunction kernel = sim.load(
      "KERNEL k(int *y, long n, const int *x) { y[t] = x[t * n] + y[t]; }");
  CUdeviceptr memory = sim.upload(std::vector<int>(96));
  ASSERT_EQ(sim.run(kernel, 1, 32, memory + 256, int64_t{2}, memory), "");
  for (auto [argument, loaded, stored] :
       {std::array<unsigned, 3>{0, 4, 4}, {1, 0, 0}, {2, 8, 0}}) {
    FusionSimSectors sectors{};
    EXPECT_OK(fusionSimGetSectors(argument, &sectors));
    EXPECT_EQ(sectors.loaded, loaded);
    EXPECT_EQ(sectors.stored, stored);
  }
}

TEST(Counters, BankConflicts) {
  struct Case {
    int bytes, stride, conflicts;
  };
  for (auto [bytes, stride, conflicts] : {Case{4, 4, 0},
                                          {4, 8, 1},
                                          {4, 128, 31},
                                          {4, 132, 0},
                                          {1, 1, 0},
                                          {8, 8, 0},
                                          {8, 16, 2},
                                          {16, 16, 0},
                                          {16, 128, 28}}) {
    Simulator sim;
    std::string store = bytes == 16 ? "v2.b64 [%r0], {0, 0}"
                                    : fmt::format("b{} [%r0], 0", bytes * 8);
    CUfunction kernel = sim.loadPtx(wrapPtx(fmt::format(R"(
      .shared .align 16 .b8 tile[8192];
      mov.u32 %r0, %tid.x; mov.u32 %r1, tile;
      mad.lo.u32 %r0, %r0, {}, %r1;
      st.shared.{};
      bar.sync 0;
      ld.shared.u8 %r0, [tile];)",
                                                        stride, store)));
    ASSERT_EQ(sim.run(kernel, 1, 32, CUdeviceptr{}), "");
    EXPECT_EQ(sim.getCounters().sharedAccesses, 2);
    EXPECT_EQ(sim.getCounters().bankConflicts, conflicts)
        << bytes << ' ' << stride;
  }
}
