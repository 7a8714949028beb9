#include "../Support/Testing.h"

#include "fusion/Runtime/HostCalls.h"
#include "fusion/Support/SharedLibrary.h"

using namespace fusion;
using testing::HasSubstr;

namespace {
std::string takeCallLog() {
  void (*take)(std::string *) = nullptr;
  std::string log;
  if (unwrap(SharedLibrary::open({FAKE_DRIVER})).bind("takeCallLog", take))
    take(&log);
  return log;
}

const TensorType vectorType{ElementType::F32, {4}};

DevicePtr open() { return unwrap(openGpu({.driver = FAKE_DRIVER})); }

Result<ExecutablePtr> load(const std::string &cubin, int architecture = 86,
                           const std::string &ptx = "ptx") {
  Plan plan{.architecture = architecture,
            .arguments = {vectorType},
            .results = {vectorType}};
  plan.buffers = {{Buffer::Kind::Argument, 16}, {Buffer::Kind::Result, 16}};
  plan.kernels = {{"k", ptx, cubin}};
  plan.steps = {{"k", {0}, {1}, KernelLaunch{0, 2, 32, {-7}}}};
  DevicePtr device = open();
  takeCallLog();
  return device->load(plan);
}

class GpuHostCodeTest : public testing::Test {
  void TearDown() override {
    unsetenv("FAKE_ARCHITECTURE");
    unsetenv("FAKE_DRIVER_VERSION");
  }
};

TEST_F(GpuHostCodeTest, DescribesTheDevice) {
  Device::Properties gpu = open()->getProperties();
  EXPECT_EQ(gpu.name, "Fake GPU");
  EXPECT_EQ(gpu.architecture, 86);
  EXPECT_EQ(gpu.smCount, 84);
  EXPECT_EQ(gpu.kind, Device::Kind::Cuda);
}

TEST_F(GpuHostCodeTest, PrefersTheCubinAndFallsBackToPtx) {
  EXPECT_TRUE(load("cubin"));
  EXPECT_EQ(takeCallLog(), "load:cubin unload unload release");
  EXPECT_TRUE(load("foreign"));
  EXPECT_EQ(takeCallLog(), "load:ptx unload unload release");
  setenv("FAKE_ARCHITECTURE", "130", /*overwrite=*/1);
  EXPECT_TRUE(load("cubin"));
  EXPECT_EQ(takeCallLog(), "load:ptx unload unload release");
}

TEST_F(GpuHostCodeTest, SaysWhichDriverIsNeeded) {
  setenv("FAKE_DRIVER_VERSION", "12040", /*overwrite=*/1);
  std::string release = "// Cuda compilation tools, release ";
  EXPECT_TRUE(load("cubin", 86, release + "12.8, V12.8.93"));
  EXPECT_THAT(getMessage(load("cubin", 86, release + "13.0, V13.0.88")),
              HasSubstr("its code needs NVIDIA's driver for CUDA 13.0 (580 or "
                        "later), but this one is for CUDA 12.4"));
  EXPECT_THAT(getMessage(load("foreign", 86, release + "12.8, too new")),
              HasSubstr("its PTX needs NVIDIA's driver for CUDA 12.8"));
  setenv("FAKE_DRIVER_VERSION", "11080", /*overwrite=*/1);
  EXPECT_EQ(getMessage(openGpu({.driver = FAKE_DRIVER})),
            "Fusion needs NVIDIA's driver for CUDA 12.0 (525 or later), but "
            "this one is for CUDA 11.8");
}

TEST_F(GpuHostCodeTest, NamesTheCallThatFailed) {
  EXPECT_EQ(getMessage(load("damaged")),
            "cannot load kernel k: cuModuleLoadData failed with FAKE_ERROR: a "
            "fake failure");
  EXPECT_THAT(getMessage(load("cubin", 90)),
              HasSubstr("compiled for sm_90, but Fake GPU is sm_86"));
  EXPECT_THAT(getMessage(open()->allocate(2048)),
              HasSubstr("2.00 KiB on Fake GPU: cuMemAlloc failed"));
  EXPECT_THAT(getMessage(openGpu({.driver = "libm.so.6"})),
              HasSubstr("has no symbol cuInit"));
}

TEST_F(GpuHostCodeTest, EnqueuesNothingButLaunches) {
  ExecutablePtr executable = unwrap(load("cubin"));
  takeCallLog();
  std::vector<uint64_t> tensors = {16, 32};
  ASSERT_TRUE(executable->execute({tensors}, nullptr));
  EXPECT_EQ(takeCallLog(), "launch2x32:16:32:-7 ");
}

TEST_F(GpuHostCodeTest, TimesCallsOnCopiesThatOutgrowTheCache) {
  ExecutablePtr executable = unwrap(load("cubin"));
  takeCallLog();
  Tensor argument = makeTensor(vectorType, {1, 2, 3, 4});
  EXPECT_EQ(unwrap(measureMedianMs(*executable, {&argument, 1})), 51);
  EXPECT_THAT(takeCallLog(),
              testing::MatchesRegex("(alloc16 alloc16 upload sync ){3}"
                                    "(launch[^ ]* ){9}(launch[^ ]* event ){102}"
                                    "sync (free ){6}"));
}
} // namespace
