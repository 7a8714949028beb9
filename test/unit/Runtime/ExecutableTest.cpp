#include "fusion/Runtime/HostCalls.h"

#include "../Support/Testing.h"

#include "fusion/Jit/KernelCompiler.h"

#include <thread>

using namespace fusion;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {
const TensorType vectorType{ElementType::F32, {4}};
constexpr BufferId argument = 0, constant = 1, result = 2;

/// A plan that adds a constant to its argument once for each of `counts`, which
/// say how many elements that step computes.
ExecutablePtr loadChain(const std::vector<int64_t> &counts) {
  static KernelCompiler compiler({/*folder=*/""});
  KernelSource source{"add", R"(
    extern "C" __global__ void add(float *a, float *b, float *sum, long n) {
      if (threadIdx.x < n) sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
    })"};
  Tensor addend = makeTensor(vectorType, {10, 20, 30, 40});

  Plan plan{.architecture = 90,
            .arguments = {vectorType},
            .results = {vectorType, {ElementType::F32, {0}}}};
  plan.kernels = unwrap(compiler.compile({source}, 90));
  plan.constants.emplace_back(addend.getBytes().begin(),
                              addend.getBytes().end());
  plan.buffers = {{Buffer::Kind::Argument, 16},
                  {Buffer::Kind::Constant, 16},
                  {Buffer::Kind::Result, 16},
                  {Buffer::Kind::Result, 0, 1}};
  BufferId input = argument;
  for (int64_t count : counts) {
    BufferId output = result;
    if (plan.steps.size() + 1 < counts.size()) {
      output = plan.buffers.size();
      plan.buffers.push_back({Buffer::Kind::Temporary, 16});
    }
    plan.steps.push_back(
        {"add", {input, constant}, {output}, KernelLaunch{0, 1, 32, {count}}});
    input = output;
  }
  layOutWorkspace(plan);
  return unwrap(unwrap(openSimulator({.library = SIMULATOR}))->load(plan));
}

Result<std::vector<Tensor>> run(const ExecutablePtr &executable,
                                const TensorType &type = vectorType) {
  Tensor x = makeTensor(type, {1, 2, 3, 4});
  return runOnTensors(*executable, {&x, 1});
}

TEST(ExecutableTest, RunsThroughReusedTemporariesFromManyThreads) {
  ExecutablePtr executable = loadChain({4, 4, 4, 4});
  EXPECT_EQ(executable->getPlan().workspaceBytes, 512U);
  std::vector<std::jthread> threads(8);
  for (std::jthread &thread : threads)
    thread = std::jthread([&] {
      std::vector<Tensor> results = unwrap(run(executable));
      EXPECT_THAT(getValues(results[0]), ElementsAre(41, 82, 123, 164));
      EXPECT_THAT(getValues(results[1]), ElementsAre());
    });
}

TEST(ExecutableTest, DoesNotLetAnOldTemporaryHideAMissingWrite) {
  std::string message = getMessage(run(loadChain({4, 4, 3, 4})));
  EXPECT_THAT(message, HasSubstr("step 3 (add): "));
  EXPECT_THAT(message, HasSubstr("unwritten memory"));
}

TEST(ExecutableTest, RefusesTheWrongType) {
  EXPECT_EQ(getMessage(run(loadChain({4}), {ElementType::F64, {4}})),
            "argument 0 is tensor<4xf64>, but the program needs "
            "tensor<4xf32>");
}

TEST(ExecutableTest, GivesNoTimeFromTheSimulator) {
  EXPECT_THAT(getMessage(measureMedianMs(*loadChain({4}), {})),
              HasSubstr("timing needs a GPU"));
}
} // namespace
