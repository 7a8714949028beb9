// Whole CUDA programs with known answers, as each back end compiles them.

#include "Harness.h"

#include <numeric>

using namespace fusion::test;

namespace {
class Program : public testing::TestWithParam<int> {
protected:
  /// Runs `k(int *out)` in one block, and compares each thread's output.
  void expectOutputs(const std::string &source, int threads,
                     int (*expected)(int)) {
    CUdeviceptr out = sim.allocate(threads * sizeof(int));
    ASSERT_EQ(sim.run(sim.load(source), 1, threads, out), "");
    std::vector<int> actual = sim.download<int>(out, threads);
    for (int thread = 0; thread < threads; ++thread)
      ASSERT_EQ(actual[thread], expected(thread)) << "thread " << thread;
  }

  Simulator sim{{GetParam()}};
};
} // namespace

INSTANTIATE_TEST_SUITE_P(Architectures, Program,
                         testing::ValuesIn(architectures));

TEST_P(Program, SumsRowsWithShufflesAndSharedMemory) {
  CUfunction kernel = sim.load(R"(
    KERNEL __launch_bounds__(128) k(const float4 *__restrict__ x, float *sums, int n) {
      __shared__ float partial[4];
      float sum = 0;
      for (int i = t; i < n; i += 128) {
        float4 v = x[block * n + i];
        sum += v.x + v.y + v.z + v.w;
      }
      for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
      if (t % 32 == 0) partial[t / 32] = sum;
      __syncthreads();
      if (t == 0) sums[block] = partial[0] + partial[1] + partial[2] + partial[3];
    })");
  std::vector<float> x(1200);
  std::iota(x.begin(), x.end(), 0);
  CUdeviceptr sums = sim.allocate(8);
  ASSERT_EQ(sim.run(kernel, 2, 128, sim.upload(x), sums, 150), "");
  EXPECT_THAT(sim.download<float>(sums, 2), ElementsAre(179700, 539700));
}

TEST_P(Program, DivergesInNestedLoops) {
  expectOutputs(R"(
    KERNEL k(int *out) {
      int steps = 0;
      for (unsigned start = 1; start <= t; start += 7)
        for (unsigned n = start; n != 1; ++steps) {
          if (n > 500) break;
          n = n % 2 ? 3 * n + 1 : n / 2;
        }
      out[t] = steps + __shfl_sync(~0u, steps, 0) * (t < 32);
    })",
                77, [](int thread) {
                  int steps = 0;
                  for (int start = 1; start <= thread; start += 7)
                    for (int n = start; n != 1 && n <= 500; ++steps)
                      n = n % 2 ? 3 * n + 1 : n / 2;
                  return steps;
                });
}

TEST_P(Program, ShufflesWithinSegmentsAndVotes) {
  expectOutputs(R"(
    KERNEL k(int *out) {
      out[t] = __shfl_up_sync(~0u, t, 2, 8) | __shfl_down_sync(~0u, t, 3, 16) << 5 |
               __shfl_sync(~0u, t, 5, 4) << 10 | __all_sync(~0u, t < 31) << 15 |
               __any_sync(~0u, t == 9) << 16 | __ballot_sync(~0u, t == 2) << 17;
    })",
                32, [](int lane) {
                  return (lane % 8 < 2 ? lane : lane - 2) |
                         (lane % 16 > 12 ? lane : lane + 3) << 5 |
                         (lane / 4 * 4 + 1) << 10 | 1 << 16 | 4 << 17;
                });
}

TEST_P(Program, ShuffleDoesNotWaitForExitedLanes) {
  expectOutputs(R"(
    KERNEL k(int *out) {
      if (t >= 16) { out[t] = -1; return; }
      out[t] = __shfl_xor_sync(~0u, t, 1);
    })",
                32, [](int lane) { return lane < 16 ? lane ^ 1 : -1; });
}

TEST_P(Program, CallsWithStructuresAndGenericPointers) {
  expectOutputs(R"(
    struct S { int a[3]; char b; };
    __constant__ int constants[2] = {100, 200};
    __device__ int global = 7;
    __device__ int *pointer = &global;
    __noinline__ __device__ S add(S s, const int *p) { s.a[1] += *p + s.b; return s; }
    KERNEL k(int *out) {
      __shared__ int shared[64];
      int local[8];
      for (int i = 0; i < 8; ++i) local[i] = i * t;
      shared[t] = -t;
      const int *p = t % 3 == 0 ? shared + t : t % 3 == 1 ? local + t % 8 : pointer;
      out[t] = add(add({{0, constants[t % 2], 0}, 1}, p), p).a[1];
    })",
                64, [](int i) {
                  return (i % 2 ? 202 : 102) + 2 * (i % 3 == 0   ? -i
                                                    : i % 3 == 1 ? i % 8 * i
                                                                 : 7);
                });
}

TEST_P(Program, MovesNarrowVectors) {
  CUfunction kernel = sim.load(R"(
    KERNEL k(const char4 *in, short4 *out, long long *wide) {
      char4 v = in[t];
      out[t] = make_short4(v.w, v.z / v.x, v.y >> 1, v.x);
      wide[t] = ((const signed char *)in)[t + 1];
    })");
  CUdeviceptr out = sim.allocate(8), wide = sim.allocate(8);
  ASSERT_EQ(
      sim.run(kernel, 1, 1, sim.upload<int8_t>({3, -8, -100, -1}), out, wide),
      "");
  EXPECT_THAT(sim.download<int16_t>(out, 4), ElementsAre(-1, -33, -4, 3));
  EXPECT_THAT(sim.download<int64_t>(wide, 1), ElementsAre(-8));
}

TEST_P(Program, IndexesThreeDimensionsAndDynamicSharedMemory) {
  CUfunction kernel = sim.load(R"(
    KERNEL k(int *out) {
      extern __shared__ int shared[];
      int i = t + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
      int b = block + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
      shared[59 - i] = b * 60 + 59 - i;
      __syncthreads();
      out[b * 60 + i] = shared[i];
    })");
  std::vector<int> expected(720);
  std::iota(expected.begin(), expected.end(), 0);
  CUdeviceptr out = sim.allocate(720 * sizeof(int));
  void *arguments[] = {&out};
  EXPECT_OK(cuLaunchKernel(kernel, 2, 3, 2, 3, 4, 5, 240, nullptr, arguments,
                           nullptr));
  EXPECT_EQ(sim.download<int>(out, 720), expected);
}

TEST_P(Program, TakesDotProductsOfPackedIntegers) {
  expectOutputs(R"(
    KERNEL k(int *out) {
      out[t] = __dp4a(int(0x04fe0201), int(0xff030000 + t), 1000) +
               __dp2a_hi(0x00030002u, 0xff100000u + t, 0u);
    })",
                64, [](int t) { return t - 6 - 4 + 1000 + 2 * 16 + 3 * 255; });
}
