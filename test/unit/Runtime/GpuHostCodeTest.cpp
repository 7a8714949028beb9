#include "../Support/Testing.h"

#include "fusion/Runtime/CUDA/Executable.h"
#include "fusion/Support/SharedLibrary.h"

using namespace fusion;
using namespace fusion::cuda;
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

Result<Executable> load(const std::string &cubin, int architecture = 86) {
  Plan plan{.architecture = architecture,
            .arguments = {vectorType},
            .results = {vectorType}};
  plan.buffers = {{Buffer::Kind::Argument, 16}, {Buffer::Kind::Result, 16}};
  plan.kernels = {{"k", "ptx", cubin}};
  plan.steps = {{"k", {0}, {1}, KernelLaunch{0, 2, 32, {-7}}}};
  takeCallLog();
  return Executable::load(unwrap(Device::openGpu(FAKE_DRIVER)), plan);
}

TEST(GpuHostCodeTest, DescribesTheDevice) {
  Device device = unwrap(Device::openGpu(FAKE_DRIVER));
  EXPECT_EQ(device.getName(), "Fake GPU");
  EXPECT_EQ(device.getArchitecture(), 86);
  EXPECT_EQ(device.getSmCount(), 84);
  EXPECT_FALSE(device.isSimulator());
}

TEST(GpuHostCodeTest, PrefersTheCubinAndFallsBackToPtx) {
  EXPECT_TRUE(load("cubin"));
  EXPECT_EQ(takeCallLog(), "load:cubin unload release");
  EXPECT_TRUE(load("foreign"));
  EXPECT_EQ(takeCallLog(), "load:ptx unload release");
}

TEST(GpuHostCodeTest, NamesTheCallThatFailed) {
  EXPECT_EQ(getMessage(load("damaged")),
            "cannot load kernel k: cuModuleLoadData failed with FAKE_ERROR: a "
            "fake failure");
  EXPECT_THAT(getMessage(load("cubin", 90)),
              HasSubstr("compiled for sm_90, but Fake GPU is sm_86"));
  EXPECT_THAT(getMessage(unwrap(Device::openGpu(FAKE_DRIVER)).allocate(2048)),
              HasSubstr("2.00 KiB on Fake GPU: cuMemAlloc failed"));
  EXPECT_THAT(getMessage(Device::openGpu("libm.so.6")),
              HasSubstr("has no symbol cuInit"));
}

TEST(GpuHostCodeTest, EnqueuesNothingButLaunches) {
  Executable executable = unwrap(load("cubin"));
  takeCallLog();
  std::vector<CUdeviceptr> arguments = {16}, results = {32};
  ASSERT_TRUE(executable.enqueue({arguments, results}, nullptr));
  EXPECT_EQ(takeCallLog(), "launch2x32:16:32:-7 ");

  results = {36};
  EXPECT_THAT(getMessage(executable.enqueue({arguments, results}, nullptr)),
              HasSubstr("result 0 is at 0x24"));
  EXPECT_THAT(getMessage(executable.enqueue({{}, results}, nullptr)),
              HasSubstr("has 0 arguments, but the program has 1"));
  EXPECT_EQ(takeCallLog(), "");
}

TEST(GpuHostCodeTest, TimesCallsOnCopiesThatOutgrowTheCache) {
  Executable executable = unwrap(load("cubin"));
  takeCallLog();
  Tensor argument = makeTensor(vectorType, {1, 2, 3, 4});
  EXPECT_EQ(unwrap(executable.measureMedianMs({&argument, 1})), 51);
  EXPECT_THAT(takeCallLog(),
              testing::MatchesRegex("(alloc16 upload sync alloc16 ){3}"
                                    "(launch[^ ]* ){9}(launch[^ ]* event ){102}"
                                    "sync (free ){6}"));
}
} // namespace
