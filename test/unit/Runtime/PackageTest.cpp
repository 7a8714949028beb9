#include "../Support/Testing.h"
#include "PackageHeader.h"

#include "fusion/Runtime/HostCalls.h"
#include "fusion/Runtime/Package.h"

using namespace fusion;
using testing::HasSubstr;

namespace {
constexpr size_t versionOffset = 8;

TEST(PackageTest, WritesWhatVersion1Wrote) {
  std::string bytes = readFile(VERSION_1_PACKAGE);
  EXPECT_TRUE(unwrap(writePackage(unwrap(readPackage(bytes)))) == bytes);
}

TEST(PackageTest, NamesWhatIsWrong) {
  std::string sound = readFile(VERSION_1_PACKAGE);
  auto changeByte = [&](size_t offset) {
    std::string bytes = sound;
    ++bytes[offset];
    return getMessage(readPackage(bytes));
  };
  EXPECT_THAT(getMessage(readPackage("func.func")), HasSubstr("not a package"));
  EXPECT_THAT(changeByte(0), HasSubstr("its first bytes have changed"));
  EXPECT_THAT(changeByte(versionOffset), HasSubstr("has format version 2"));
  EXPECT_THAT(changeByte(sound.size() / 2), HasSubstr("checksum is wrong"));
  EXPECT_THAT(getMessage(readPackage(sound + " ")), HasSubstr("should have"));
  for (size_t size = 0; size < sound.size(); size += 1 + size / 8)
    EXPECT_FALSE(readPackage(std::string_view(sound).substr(0, size)));
}

TEST(PackageTest, RefusesWhatTheDriverWouldTrust) {
  Plan sound = unwrap(readPackage(readFile(VERSION_1_PACKAGE))).plans.front();
  Plan plan = sound;
  plan.kernels[0].cubin.resize(plan.kernels[0].cubin.size() / 2);
  EXPECT_EQ(getMessage(verifyPlan(plan)), "kernel 0: its cubin is malformed");
  plan = sound;
  plan.steps.back().reads.pop_back();
  EXPECT_THAT(getMessage(verifyPlan(plan)), HasSubstr("number of parameters"));
  plan = sound;
  ++std::get<Matmul>(std::get<LibraryCall>(plan.steps[0].action).problem).m;
  EXPECT_EQ(getMessage(verifyPlan(plan)),
            "step 0: its problem is larger than its buffers");
  plan = sound;
  plan.donors.clear();
  EXPECT_THAT(getMessage(verifyPlan(plan)), HasSubstr("writes an argument"));
}

bool isQuickToRun(const Plan &plan) {
  return plan.workspaceBytes < (16 << 20) &&
         std::ranges::all_of(
             plan.steps,
             [](const Step &step) {
               const auto *launch = std::get_if<KernelLaunch>(&step.action);
               return !launch || launch->blocks < 256;
             });
}

/// Whether it ran without an error.
bool run(const Plan &plan, const std::vector<Tensor> &arguments) {
  // A fault breaks its device for good.
  auto executable = unwrap(openSimulator({.library = SIMULATOR}))->load(plan);
  return executable && runOnTensors(**executable, arguments);
}

TEST(PackageTest, SurvivesDamageUnderARepairedChecksum) {
  Package package = unwrap(readPackage(readFile(VERSION_1_PACKAGE)));
  package.plans.resize(1);
  for (KernelImage &kernel : package.plans[0].kernels)
    kernel.cubin.clear();
  for (Buffer &buffer : package.plans[0].buffers)
    if (buffer.kind == Buffer::Kind::Temporary)
      buffer.bytes = std::min<uint64_t>(buffer.bytes, 1024);
  std::vector<Tensor> arguments;
  for (const TensorType &type : package.plans[0].arguments)
    arguments.push_back(unwrap(Tensor::create(type)));
  std::string sound = unwrap(writePackage(package));

  int refused = 0, faulted = 0;
  for (size_t offset = packageHeaderBytes; offset < sound.size(); ++offset) {
    // Of the PTX, a sample will do.
    bool isText = sound.find('\0', offset) > offset + 64;
    if (isText && offset % 16 != 0)
      continue;
    for (int flip : {0x01, 0x82}) {
      std::string bytes = sound;
      bytes[offset] = static_cast<char>(bytes[offset] ^ flip);
      repairPackageHeader(bytes);
      if (Result<Package> damaged = readPackage(bytes); !damaged) {
        ASSERT_THAT(getMessage(damaged), testing::Not(HasSubstr("checksum")));
        ++refused;
      } else if (isQuickToRun(damaged->plans[0])) {
        faulted += !run(damaged->plans[0], arguments);
      }
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(faulted, 0);
}
} // namespace
