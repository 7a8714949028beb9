// Stream capture, and the calls that it forbids.

#include "Harness.h"

using namespace fusion::test;

namespace {
class Graphs : public testing::Test {
protected:
  void begin(unsigned flags = CU_STREAM_NON_BLOCKING) {
    EXPECT_OK(cuStreamCreate(&stream, flags));
    EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  }
  CUresult launch(int amount) {
    void *arguments[] = {&counter, &amount};
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments,
                          nullptr);
  }
  void expectInvalidated() {
    EXPECT_EQ(launch(1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_EQ(cuStreamEndCapture(stream, &graph),
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_THAT(sim.download<int>(counter, 1), ElementsAre(0));
  }

  Simulator sim;
  CUfunction kernel = sim.load("KERNEL k(int *x, int n) { *x = *x * 2 + n; }");
  CUdeviceptr counter = sim.upload(std::vector{0});
  CUstream stream = nullptr;
  CUgraph graph = nullptr;
};

TEST_F(Graphs, RunOnlyWhenLaunchedWithTheCapturedArguments) {
  begin();
  EXPECT_OK(launch(1));
  EXPECT_OK(launch(3));
  EXPECT_OK(cuStreamEndCapture(stream, &graph));
  CUgraphExec instance = nullptr;
  EXPECT_OK(cuGraphInstantiate(&instance, graph, 0));
  EXPECT_OK(cuGraphDestroy(graph));
  for (int expected : {0, 5, 25}) {
    EXPECT_THAT(sim.download<int>(counter, 1), ElementsAre(expected));
    EXPECT_OK(cuGraphLaunch(instance, nullptr));
  }
  EXPECT_OK(cuGraphExecDestroy(instance));
  EXPECT_EQ(cuGraphLaunch(instance, nullptr), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Graphs, CannotCaptureTheLegacyStream) {
  EXPECT_EQ(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

TEST_F(Graphs, AllocatingInvalidatesACapture) {
  begin();
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  expectInvalidated();
}

TEST_F(Graphs, WaitingInvalidatesACapture) {
  begin();
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  expectInvalidated();
}

TEST_F(Graphs, TheLegacyStreamInvalidatesABlockingStreamsCapture) {
  begin(CU_STREAM_DEFAULT);
  int value = 0;
  EXPECT_EQ(cuMemcpyDtoH(&value, counter, 4),
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  expectInvalidated();
}
} // namespace
