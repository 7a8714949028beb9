// The driver API's rules, and what loading a module refuses.

#include "Harness.h"

#include <cfenv>
#include <random>
#include <set>
#include <thread>

using namespace fusion::test;

static std::string getLoadError(const std::string &ptx) {
  CUmodule module = nullptr;
  EXPECT_EQ(cuModuleLoadData(&module, ptx.c_str()), CUDA_ERROR_INVALID_PTX)
      << ptx;
  return fusionSimGetLastError();
}

TEST(Driver, DevicesAreIndependent) {
  Simulator first({89, 3});
  CUdeviceptr address = first.upload<int>({1});
  Simulator second({120});
  int value = 0;
  EXPECT_EQ(cuMemcpyDtoH(&value, address, 4), CUDA_ERROR_INVALID_VALUE);
  for (auto [device, count] :
       {std::pair{first.device, 3}, {second.device, 170}}) {
    EXPECT_OK(cuDeviceGetAttribute(
        &value, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    EXPECT_EQ(value, count);
  }
  char name[40];
  EXPECT_OK(cuDeviceGetName(name, sizeof name, first.device));
  EXPECT_STREQ(name, "Fusion simulator (sm_89)");
  FusionSimOptions unknown{75};
  EXPECT_EQ(fusionSimCreateDevice(&unknown, &value), CUDA_ERROR_INVALID_VALUE);
}

TEST(Driver, ADestroyedDeviceLeavesItsOrdinalToTheNext) {
  std::optional<Simulator> first(std::in_place);
  CUdevice ordinal = first->device, found = 0;
  CUcontext context = first->context;
  EXPECT_EQ(fusionSimDestroyDevice(ordinal), CUDA_ERROR_ILLEGAL_STATE);
  // This stays on the thread's stack when the device goes.
  EXPECT_OK(cuCtxPushCurrent(context));
  first.reset();
  EXPECT_EQ(cuCtxGetDevice(&found), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_OK(cuCtxPopCurrent(nullptr));
  EXPECT_EQ(cuDeviceGet(&found, ordinal), CUDA_ERROR_INVALID_DEVICE);
  for (CUcontext stale : {context, CUcontext()})
    EXPECT_EQ(cuCtxPushCurrent(stale), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_EQ(Simulator().device, ordinal);
}

TEST(Driver, ContextIsPerThread) {
  Simulator sim;
  std::thread([] {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT);
  }).join();
}

TEST(Driver, ThreadsShareAContext) {
  Simulator sim;
  CUfunction kernel = sim.load("KERNEL k(int *x) { *x += 1; }");
  CUdeviceptr counter = sim.upload<int>({0});
  auto work = [&] {
    void *arguments[] = {&counter};
    EXPECT_OK(cuCtxPushCurrent(sim.context));
    for (int i = 0; i < 500; ++i)
      EXPECT_OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments,
                               nullptr));
  };
  std::thread first(work), second(work);
  first.join();
  second.join();
  EXPECT_THAT(sim.download<int>(counter, 1), ElementsAre(1000));
}

TEST(Driver, MemoryRules) {
  Simulator sim;
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemAlloc(&address, ~size_t{0}), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuMemcpyHtoD(0, nullptr, 0));
  address = sim.allocate(3);
  EXPECT_EQ(address % 256, 0);
  size_t free = 0, total = 0;
  EXPECT_OK(cuMemGetInfo(&free, &total));
  EXPECT_EQ(total - free, 3);
  EXPECT_EQ(cuMemsetD8Async(address, 7, 4, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemsetD8Async(address, 7, 3, nullptr));
  EXPECT_THAT(sim.download<char>(address, 3), ElementsAre(7, 7, 7));
  EXPECT_EQ(cuMemFree(address + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemFree(address));
  EXPECT_EQ(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
}

TEST(Driver, StaleHandlesAreRefused) {
  Simulator sim;
  CUstream stream = nullptr;
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  EXPECT_OK(cuStreamDestroy(stream));
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
  CUfunction kernel = sim.loadPtx(wrapPtx("")), other = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&other, sim.module, "other"),
            CUDA_ERROR_NOT_FOUND);
  EXPECT_OK(cuModuleUnload(sim.module));
  sim.run(kernel, 1, 1, CUdeviceptr{});
  EXPECT_EQ(sim.status, CUDA_ERROR_INVALID_HANDLE);
}

TEST(Driver, FaultsAreReportedLateAndStick) {
  Simulator sim;
  CUdeviceptr address = sim.allocate(8);
  void *arguments[] = {&address};
  EXPECT_OK(cuLaunchKernel(sim.loadPtx(wrapPtx("st.global.u32 [%rd0+1], 0;")),
                           1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT_EQ(cuStreamSynchronize(nullptr), CUDA_ERROR_MISALIGNED_ADDRESS);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_MISALIGNED_ADDRESS);
  const char *name = nullptr;
  EXPECT_OK(cuGetErrorName(CUDA_ERROR_MISALIGNED_ADDRESS, &name));
  EXPECT_STREQ(name, "CUDA_ERROR_MISALIGNED_ADDRESS");
}

TEST(Launch, Limits) {
  Simulator sim({89});
  CUfunction kernel = sim.load("KERNEL __launch_bounds__(128) k() {}");
  EXPECT_THAT(sim.run(kernel, 0, 1), HasSubstr("the grid is 0 x 1 x 1"));
  EXPECT_THAT(sim.run(kernel, 1U << 31, 1), HasSubstr("the grid"));
  EXPECT_THAT(sim.run(kernel, 1, 1025), HasSubstr("the block"));
  EXPECT_THAT(sim.run(kernel, 1, 129),
              HasSubstr("129, outside the limit of 128"));
  EXPECT_EQ(sim.run(kernel, 1, 128), "");

  auto launchWith = [&](unsigned bytes) {
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, bytes, nullptr, nullptr,
                          nullptr);
  };
  auto attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  EXPECT_EQ(launchWith(49153), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuFuncSetAttribute(kernel, attribute, 101377),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuFuncSetAttribute(kernel, attribute, 101376));
  EXPECT_OK(launchWith(101376));
}

TEST(Launch, BlockOrders) {
  // The first block to run is the one that faults.
  std::set<std::string> faults;
  for (int order : {0, 1, 2}) {
    uint64_t done = 0;
    auto progress = [](void *user, uint64_t blocksDone, uint64_t blocks) {
      EXPECT_EQ(blocks, 1000);
      EXPECT_EQ(blocksDone, ++*static_cast<uint64_t *>(user));
    };
    Simulator sim({90, 0, order, progress, &done});
    CUdeviceptr x = sim.upload(std::vector<int>(1000));
    ASSERT_EQ(
        sim.run(sim.load("KERNEL k(int *x) { x[block] += 1; }"), 1000, 1, x),
        "");
    EXPECT_EQ(done, 1000);
    EXPECT_THAT(sim.download<int>(x, 1000), testing::Each(1));
    std::string fault = sim.run(sim.loadPtx(wrapPtx("trap;")), 1000, 1, x);
    if (order != FusionSimBlockOrderShuffled) {
      EXPECT_THAT(fault, HasSubstr(order ? "block (999," : "block (0,"));
    }
    faults.insert(fault);
  }
  EXPECT_EQ(faults.size(), 3);
}

TEST(Launch, IgnoresAndKeepsTheHostsRoundingMode) {
  std::fesetround(FE_UPWARD);
  expectResults({{"add.rn.f32 d32, a32, b32", 0x3F800000, 0x3F800000, 1}});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

TEST(Load, RefusesCubinsAndLaterTargets) {
  Simulator sim({89});
  EXPECT_EQ(cuModuleLoadData(&sim.module, "\177ELF"),
            CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_THAT(getLoadError(wrapPtx("", 90)),
              HasSubstr("sm_90 cannot run on sm_89"));
  EXPECT_THAT(
      getLoadError(wrapPtx("cvt.rn.satfinite.e4m3x2.f32 %h0, %r0, %r1;", 80)),
      HasSubstr("sm_89 is needed"));
  EXPECT_THAT(getLoadError(wrapPtx("add.bf16 %h0, %h1, %h2;", 89)),
              HasSubstr("sm_90 is needed"));
}

TEST(Load, NamesTheMistakeAndItsLine) {
  Simulator sim;
  for (auto [body, expected] :
       {std::pair{"frob.b32 %r0;", "unsupported instruction 'frob'"},
        {"add.fast.f32 %r0, %r1, %r2;", "unsupported modifier '.fast'"},
        {"max.NaN.f64 %rd1, %rd1, %rd1;", "unsupported modifier '.NaN'"},
        {"fma.f32 %r0, %r0, %r0, %r0;", "expected a rounding modifier"},
        {"cvt.rn.e4m3x2.f32 %h0, %r0, %r1;",
         "expected the modifier .satfinite"},
        {"add.s64 %rd1, %r0, 1;", "'%r0' has 32 bits, but 64 are needed"},
        {"add.s32 %r0, %r9, 1;", "unknown name '%r9'"},
        {"add.s32 %r0, %r1;", "too few operands"},
        {"neg.s32 %r0, %r1, %r2;", "expected 2 operands, but found 3"},
        {"bra nowhere;", "unknown label 'nowhere'"},
        {"call printf;", "the module defines no function 'printf'"},
        {"mov.b32 %r0 1;", "expected ';', but found '1'"}})
    EXPECT_THAT(getLoadError(wrapPtx(body)),
                HasSubstr(fmt::format("PTX line 7: {}", expected)));
  EXPECT_THAT(
      getLoadError(wrapPtx(".shared .b8 big[49153]; mov.u32 %r0, big;")),
      HasSubstr("49153 bytes of static shared memory"));
  EXPECT_THAT(getLoadError(wrapPtx("call f;") + ".func f() { call f; }"),
              HasSubstr("recursive"));
  EXPECT_THAT(getLoadError(wrapPtx(std::string(100000, '{'))),
              HasSubstr("too deeply"));
}

TEST(Load, CountsInlinedLabelsTowardAKernelsLength) {
  Simulator sim;
  std::string ptx = wrapPtx("call f25;") + ".func f0() {";
  for (int label = 0; label < 5000; ++label)
    ptx += fmt::format("l{}:", label);
  for (int level = 0; level < 25; ++level)
    ptx += fmt::format("}} .func f{0}() {{ call f{1}; call f{1};", level + 1,
                       level);
  EXPECT_THAT(getLoadError(ptx + "}"), HasSubstr("the kernel is too long"));
}

TEST(Load, SurvivesMutatedText) {
  Simulator sim;
  std::string ptx = compile(R"(
    KERNEL k(double *x) {
      __shared__ float s[32];
      s[t] = __shfl_xor_sync(~0u, expf(x[t]), 1);
      __syncthreads();
      x[t] = sin(x[t] + s[0]);
    })",
                            90);
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): repeatable
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = ptx;
    size_t at = random() % text.size(), from = random() % text.size();
    text.replace(at, random() % 6, ptx, from, random() % 6);
    CUresult status = cuModuleLoadData(&sim.module, text.c_str());
    if (status == CUDA_SUCCESS) {
      EXPECT_OK(cuModuleUnload(sim.module));
    } else {
      ASSERT_THAT(fusionSimGetLastError(), HasSubstr("PTX "));
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}
