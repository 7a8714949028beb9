// A planted fault for each check, beside the legal programs that come closest.

#include "Harness.h"

using namespace fusion::test;
using testing::AllOf;

namespace {
/// Runs a kernel's body with 64 ints in each of x, which is written, u, which
/// is not, and s, which is shared. `zero` hides constants from the optimizer.
std::string runBody(const std::string &body, unsigned blocks = 1,
                    unsigned threads = 64,
                    int order = FusionSimBlockOrderForward) {
  Simulator sim({90, 0, order});
  CUfunction kernel =
      sim.load("KERNEL k(int *x, int *u, int zero) { __shared__ int s[64];" +
               body + "}");
  return sim.run(kernel, blocks, threads, sim.upload(std::vector<int>(64)),
                 sim.allocate(256), 0);
}
} // namespace

TEST(Bounds, FaultSaysWhatAndWhere) {
  EXPECT_THAT(runBody("x[block * 32 + t + 1] = 1;", 2, 32),
              AllOf(HasSubstr("out of bounds: write of 4 bytes at 0x"),
                    HasSubstr("offset 256 of the allocation at 0x"),
                    HasSubstr("kernel 'k', block (1, 0, 0), thread (31, 0, 0)"),
                    testing::ContainsRegex("PTX line [0-9]+: st.global.u32")));
}

TEST(Bounds, Global) {
  EXPECT_THAT(runBody("u[t] = x[(int)t - 1];"), HasSubstr("offset -4 of"));
  EXPECT_THAT(runBody("*(int *)(size_t)zero = 1;"),
              HasSubstr("in no allocation"));
}

TEST(Bounds, Shared) {
  EXPECT_THAT(runBody("s[t + 1] = 1; u[t] = s[t + 1 + zero];"),
              AllOf(HasSubstr("out of bounds"), HasSubstr("shared variable")));
}

TEST(Bounds, Local) {
  EXPECT_THAT(
      runBody("int a[8]; a[t] = 1; u[t] = a[t + zero];"),
      AllOf(HasSubstr("out of bounds"), HasSubstr("offset 32 of local")));
}

TEST(Bounds, ParameterAndStateSpace) {
  for (auto [body, expected] :
       {std::pair{"ld.param.u32 %r0, [out+8];", "out of bounds"},
        {"st.param.u32 [out], 1;", "read-only memory"},
        {"ld.shared.u32 %r0, [%rd0];", "wrong state space"}}) {
    Simulator sim;
    EXPECT_THAT(sim.run(sim.loadPtx(wrapPtx(body)), 1, 1, sim.allocate(4)),
                HasSubstr(expected));
  }
}

TEST(Bounds, FreedMemory) {
  Simulator sim;
  CUdeviceptr freed = sim.allocate(4);
  EXPECT_OK(cuMemFree(freed));
  sim.allocate(4);
  sim.run(sim.loadPtx(wrapPtx("st.global.u32 [%rd0], 1;")), 1, 1, freed);
  EXPECT_EQ(sim.status, CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST(Alignment, VectorsNeedTheirFullSize) {
  EXPECT_THAT(runBody("*(int4 *)u = *(int4 *)(x + 2);", 1, 1),
              HasSubstr("misaligned: read of 16 bytes"));
  EXPECT_THAT(runBody("s[t] = 1; __syncthreads(); if (!t) asm(\"ld.v4.u32 {%0, "
                      "_, _, _}, [%1];\""
                      ": \"=r\"(*u) : \"l\"(s));"),
              HasSubstr("misaligned"));
}

TEST(Unwritten, GlobalIsByteExact) {
  EXPECT_THAT(
      runBody(
          "((char *)u)[0] = ((char *)u)[1] = ((char *)u)[3] = 1; *x = u[zero];",
          1, 1),
      HasSubstr("unwritten memory"));
  EXPECT_EQ(runBody("((char *)u)[1] = 1; *x = ((char *)u)[1 + zero];", 1, 1),
            "");
}

TEST(Unwritten, SharedAndLocalDoNotOutliveABlock) {
  EXPECT_THAT(
      runBody("if (!block) s[t] = t; u[block] = s[zero];", 2, 1),
      AllOf(HasSubstr("unwritten memory"), HasSubstr("block (1, 0, 0)")));
  EXPECT_THAT(runBody("int a[8]; a[block] = block; u[block] = a[zero];", 2, 1),
              AllOf(HasSubstr("unwritten memory"), HasSubstr("local")));
}

TEST(Unwritten, CopiesAndMarking) {
  Simulator sim;
  std::vector<char> host(200);
  CUdeviceptr data = sim.upload(host);
  EXPECT_OK(fusionSimMarkUnwritten(data + 130, 1));
  EXPECT_OK(cuMemcpyDtoH(host.data(), data, 130));
  EXPECT_OK(cuMemcpyDtoH(host.data(), data + 131, 69));
  EXPECT_EQ(cuMemcpyDtoH(host.data(), data, 200), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(fusionSimGetLastError(),
              HasSubstr("unwritten memory at offset 130"));
  EXPECT_EQ(cuMemcpyDtoD(sim.allocate(200), data, 200),
            CUDA_ERROR_INVALID_VALUE);
}

TEST(Race, BetweenWarpsNeedsABarrier) {
  EXPECT_THAT(
      runBody("s[t] = t; if (t >= 32) u[t] = s[t - 32];"),
      AllOf(HasSubstr("race: read"), HasSubstr("a write by thread 0 of")));
  EXPECT_THAT(
      runBody("s[t] = t; __syncthreads(); u[t] = s[t % 32 + 32]; s[t] = 0;"),
      HasSubstr("a read by several threads"));
  EXPECT_EQ(
      runBody("s[t] = t; __syncthreads(); u[t] = s[t ^ 32]; __syncthreads();"
              "s[t] = u[t ^ 33]; x[t] = s[t + zero];"),
      "");
}

TEST(Race, BetweenLanesNeedsAWarpBarrier) {
  EXPECT_THAT(runBody("s[t] = t; u[t] = s[t ^ 1];"), HasSubstr("race"));
  EXPECT_THAT(runBody("*u = 1;", 1, 2), HasSubstr("race: write"));
  EXPECT_EQ(runBody("s[t] = t; __syncwarp(); u[t] = s[t / 2 * 2]; "
                    "__syncwarp(); s[t] = 0;"),
            "");
  EXPECT_THAT(runBody("x[t] = t; __syncwarp(); u[t] = x[t ^ 32];"),
              HasSubstr("race"));
}

TEST(Race, LanesMayStoreOneValueTogether) {
  std::string read = "__syncthreads(); u[t] = s[zero];";
  EXPECT_EQ(runBody("s[t / 8] = t / 8;" + read), "");
  EXPECT_EQ(runBody("s[zero] = 1; __syncwarp(); u[t] = *s;", 1, 32), "");
  EXPECT_EQ(runBody("((char *)s)[zero] = t << 8; __syncthreads();"
                    "u[t] = *(char *)s;",
                    1, 32),
            "");
  // Other values, another warp, another instruction, and an earlier read.
  for (const char *body :
       {"s[t / 32] = t == 5;", "s[t / 32] = t / 2;", "s[zero] = 1;",
        "s[t / 32] = 1; if (t == 3) s[zero] = 1;",
        "if (!t) s[zero] = 1; s[t / 32] = 1;",
        "s[t] = 1; __syncthreads(); if (!t) *x = s[zero]; s[t / 32] = 1;"})
    EXPECT_THAT(runBody(body + read), HasSubstr("race: write")) << body;
}

TEST(Race, WarpBarrierOrdersOnlyItsMembers) {
  std::string halves = "s[t] = t; __syncwarp(0xFFFFu << (t & 16));";
  EXPECT_EQ(runBody(halves + "u[t] = s[t ^ 8];"), "");
  EXPECT_THAT(runBody(halves + "u[t] = s[t ^ 16];"), HasSubstr("race"));
}

TEST(Race, OwnReadDoesNotHideAnother) {
  EXPECT_THAT(runBody("u[t] = *x; if (t == 63) x[zero] = 1;"),
              HasSubstr("race"));
  EXPECT_THAT(
      runBody("u[block] = *x; __syncthreads(); if (block) x[zero] = 1;", 2, 1),
      HasSubstr("a read by another block"));
}

TEST(Race, BetweenBlocksInAnyOrder) {
  for (int order : {0, 1, 2})
    EXPECT_THAT(runBody("if (block) *u = *x; else *x = 1;", 2, 1, order),
                HasSubstr("by another block"));
}

TEST(Race, IsByteExact) {
  EXPECT_EQ(runBody("((char *)x)[t * 4 + block] += 1;", 4), "");
  EXPECT_THAT(
      runBody("if (block) ((char *)u)[13] = 1; else *(int4 *)u = *(int4 *)x;",
              2, 1),
      HasSubstr("race"));
}

TEST(Race, NonCoherentReadsExcludeAllWrites) {
  EXPECT_THAT(runBody("x[t] = __ldg(x + t) + 1;"),
              HasSubstr("conflicts with a non-coherent read"));
  EXPECT_THAT(runBody("x[t] = 1; __syncthreads(); u[t] = __ldg(x + t + zero);"),
              HasSubstr("race: non-coherent read"));
  EXPECT_EQ(runBody("x[2 * t] = __ldg(x + 2 * t + 1);", 1, 32), "");
}

// Full warps with neighbouring addresses take a shortcut, from the second
// access to an allocation on.
TEST(WholeWarps, MeetEveryCheck) {
  for (auto [body, expected] :
       {std::pair{"x[t + 1] = 1;", "out of bounds"},
        {"*(int *)((char *)(x + t) + t / 32) = 1;", "misaligned"},
        {"if (t != 50) u[t] = 1; __syncthreads(); x[t] = u[t + zero];",
         "unwritten"},
        {"x[t % 32] = 1;", "a write by thread 0 of"},
        {"u[t] = x[t ^ 32]; x[t] = 1;", "a write by thread 0 of"},
        {"if (t < 32) u[t] = x[t] + x[t + 32]; else x[t] = 1;",
         "a read by thread 0 of"},
        {"if (t < 32) x[t] = x[t + 32] = 1; else u[t] = __ldg(x + t);",
         "a write by"},
        {"if (t < 32) u[t] = __ldg(x + t) + __ldg(x + t + 32); else x[t] = 1;",
         "non-coherent"}})
    EXPECT_THAT(runBody(body), HasSubstr(expected)) << body;
  EXPECT_THAT(runBody("x[t] = 1; __syncthreads();", 2),
              HasSubstr("another block"));
}

TEST(Race, LaunchesAreOrdered) {
  Simulator sim;
  CUfunction kernel =
      sim.load("KERNEL k(int *x, int shift) { x[(block + shift) % 2] += 1; }");
  CUdeviceptr x = sim.upload<int>({0, 5});
  for (int shift : {0, 1})
    EXPECT_EQ(sim.run(kernel, 2, 1, x, shift), "");
  EXPECT_THAT(sim.download<int>(x, 2), ElementsAre(2, 7));
}

TEST(Barrier, MustBeReachedByAllThreads) {
  EXPECT_THAT(runBody("if (t < 5) __syncthreads();"),
              HasSubstr("divergent barrier: thread 5 "));
  EXPECT_THAT(runBody("if (t < 32) return; __syncthreads();"),
              HasSubstr("divergent barrier: thread 0 "));
  EXPECT_THAT(
      runBody("if (t < 32) { __syncthreads(); u[t] = 1; } else { x[t] = 2; "
              "asm volatile(\"bar.sync 1;\"); }"),
      HasSubstr("divergent barrier"));
  EXPECT_EQ(runBody("if (block) __syncthreads();", 2, 40), "");
}

TEST(Shuffle, MaskMustFit) {
  EXPECT_THAT(runBody("u[t] = __shfl_xor_sync(0xFFFF, t, 1);"),
              HasSubstr("lane 16 is not in its own member mask"));
  EXPECT_THAT(runBody("if (t < 16) u[t] = __shfl_xor_sync(0xFFFF, t, 16);"),
              HasSubstr("lane 16, which is not in the member mask"));
  EXPECT_THAT(runBody("u[t] = __shfl_xor_sync(~0u, t, 16);", 1, 20),
              HasSubstr("lane 20, which is not running"));
  EXPECT_THAT(runBody("u[t] = __shfl_xor_sync(t ? ~0u : 3, t, 1);"),
              HasSubstr("uses another mask"));
  EXPECT_THAT(
      runBody(
          "if (t < 16) u[t] = __shfl_xor_sync(~0u, t, 1); __syncthreads();"),
      HasSubstr("never arrive"));
}

TEST(Trap, IsAFault) {
  EXPECT_THAT(runBody("if (t == 40) __trap();"),
              AllOf(HasSubstr("trapped"), HasSubstr("thread (40, 0, 0)")));
}
