// A prepared call allocates nothing, and replays as a graph.

#include "../Support/CountAllocations.h"
#include "../Support/Testing.h"

#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/Executable.h"

using namespace fusion;
using testing::Each;

namespace {
const TensorType matrixType{ElementType::F32, {2, 2}};

/// Squares a matrix with the library, and adds the square to it in place.
ExecutablePtr loadUpdate(const DevicePtr &device) {
  static KernelCompiler compiler({/*folder=*/""});
  KernelSource source{"add", R"(
    extern "C" __global__ void add(float *square, float *x) {
      x[threadIdx.x] += square[threadIdx.x];
    })"};
  Plan plan{.architecture = 90,
            .arguments = {matrixType},
            .results = {matrixType},
            .donors = {{0, 0}}};
  plan.kernels = unwrap(compiler.compile({source}, 90));
  plan.buffers = {{Buffer::Kind::Argument, 16},
                  {Buffer::Kind::Temporary, 16},
                  {Buffer::Kind::Temporary, 1024}};
  Matmul square{.m = 2,
                .n = 2,
                .k = 2,
                .a = {ElementType::F32, true, 2},
                .b = {ElementType::F32, false, 2}};
  plan.steps = {{"square", {0, 0}, {1}, LibraryCall{square, 2}},
                {"add", {1}, {0}, KernelLaunch{0, 1, 4}}};
  layOutWorkspace(plan);
  return unwrap(device->load(plan));
}

class LaunchCostTest : public testing::Test {
protected:
  std::vector<double> download() {
    EXPECT_EQ(getMessage(device->download(address, x.getBytes())), "");
    return getValues(x);
  }

  void SetUp() override {
    ASSERT_EQ(getMessage(device->upload(address, x.getBytes())), "");
  }

  DevicePtr device = unwrap(openSimulator({.library = SIMULATOR}));
  Tensor x = makeTensor(matrixType, {1, 1, 1, 1});
  DeviceMemory memory = unwrap(device->allocate(x.getBytes().size()));
  DeviceMemory workspace = unwrap(device->allocate(4096));
  uint64_t address = std::bit_cast<uintptr_t>(memory.get());
  std::array<uint64_t, 2> tensors = {address, address};
  Bindings bindings{tensors, std::bit_cast<uintptr_t>(workspace.get())};
};

TEST_F(LaunchCostTest, EnqueueingAllocatesNothing) {
  AllocationCounter counter(getBytesMoved);
  ExecutablePtr executable = loadUpdate(device);
  EXPECT_GT(std::exchange(counter.count, 0), 0);
  Status status = executable->execute(bindings, nullptr);
  EXPECT_EQ(counter.count, 0);
  EXPECT_EQ(getMessage(status), "");
  EXPECT_THAT(download(), Each(3));
}

TEST_F(LaunchCostTest, AGraphOutlivesItsExecutableAndReplays) {
  Replay replay = unwrap(loadUpdate(device)->capture(bindings));
  for (double expected : {1, 3, 21}) {
    EXPECT_THAT(download(), Each(expected));
    EXPECT_EQ(getMessage(replay(nullptr)), "");
  }
}

TEST_F(LaunchCostTest, AFailedCaptureLeavesTheDeviceUsable) {
  EXPECT_THAT(
      getMessage(loadUpdate(device)->capture({tensors, /*workspace=*/0})),
      testing::HasSubstr("step 0 (square)"));
  EXPECT_EQ(getMessage(device->allocate(16)), "");
}
} // namespace
