#include "../Support/Testing.h"
#include "PackageHeader.h"

#include "fusion/Jit/CpuCode.h"
#include "fusion/Runtime/HostCalls.h"
#include "fusion/Runtime/Package.h"

using namespace fusion;
using testing::HasSubstr;

namespace {
constexpr size_t versionOffset = 8;

std::string readStored(const std::string &name) {
  return readFile(PACKAGE_FOLDER "/" + name + ".pkg");
}

TEST(PackageTest, NamesWhatIsWrong) {
  for (const std::string &sound : {readStored("v1"), readStored("v2")}) {
    auto addToByte = [&](size_t offset, int amount) {
      std::string bytes = sound;
      bytes[offset] = static_cast<char>(bytes[offset] + amount);
      return getMessage(readPackage(bytes));
    };
    EXPECT_THAT(addToByte(0, 1), HasSubstr("its first bytes have changed"));
    EXPECT_THAT(addToByte(versionOffset, 3 - sound[versionOffset]),
                HasSubstr("has format version 3"));
    EXPECT_THAT(addToByte(sound.size() / 2, 1), HasSubstr("checksum is wrong"));
    EXPECT_THAT(getMessage(readPackage(sound + " ")), HasSubstr("should have"));
    for (size_t size = 0; size < sound.size(); size += 1 + size / 8)
      EXPECT_FALSE(readPackage(std::string_view(sound).substr(0, size)));
  }
  EXPECT_THAT(getMessage(readPackage("func.func")), HasSubstr("not a package"));
}

TEST(PackageTest, SkipsOrRefusesTheRecordsOfALaterRelease) {
  auto readWith = [](const std::string &record) {
    std::string bytes = readStored("v2") + record;
    repairPackageHeader(bytes);
    return getMessage(readPackage(bytes));
  };
  constexpr char key = 20 << 2, refuse = 2, hasBytes = 1;
  EXPECT_EQ(readWith({key, 7}), "");
  EXPECT_EQ(
      readWith({key | refuse, 7}),
      "the package needs a newer release of Fusion: record 20 is unknown");
  EXPECT_EQ(readWith({key | hasBytes, 7}),
            "the package is damaged: it ends within a record");
}

TEST(PackageTest, TakesTheBestPlanThatThisCpuRuns) {
  Package package;
  for (const char *features : {"", "+sse2,-avx2", "+sse2,+magic,+wishes"})
    package.plans.push_back({.cpuFeatures = features});
  package = unwrap(readPackage(unwrap(writePackage(package))));
  EXPECT_EQ(unwrap(selectCpuPlan(package))->cpuFeatures, "+sse2,-avx2");
  package.plans = {package.plans.back()};
  EXPECT_EQ(getMessage(selectCpuPlan(package)),
            "the program is compiled for a CPU with magic, wishes, which this "
            "one lacks");
}

TEST(PackageTest, RefusesAnObjectFileThatIsCutShort) {
  Plan plan = unwrap(readPackage(readStored("v2"))).plans.back();
  plan.kernels[0].object.pop_back();
  EXPECT_EQ(getMessage(verifyPlan(plan)),
            "kernel 0: its object file is malformed");
}

TEST(PackageTest, RefusesWhatTheDriverWouldTrust) {
  Plan sound = unwrap(readPackage(readStored("v1"))).plans.front();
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

struct Outcomes {
  int refused = 0, faulted = 0;
};

/// Changes the payload's bytes one at a time, and runs what is still read.
Outcomes damageEachByte(const std::string &sound) {
  std::vector<Tensor> arguments;
  Plan plan = unwrap(readPackage(sound)).plans[0];
  arguments.reserve(plan.arguments.size());
  for (const TensorType &type : plan.arguments)
    arguments.push_back(unwrap(Tensor::create(type)));

  Outcomes outcomes;
  for (size_t offset = packageHeaderBytes; offset < sound.size(); ++offset) {
    // Of the PTX, a sample will do.
    bool isText = std::ranges::all_of(sound.substr(offset, 64), [](char c) {
      return llvm::isPrint(c) || llvm::isSpace(c);
    });
    if (isText && offset % 16 != 0)
      continue;
    for (int flip : {0x01, 0x82}) {
      std::string bytes = sound;
      bytes[offset] = static_cast<char>(bytes[offset] ^ flip);
      repairPackageHeader(bytes);
      if (Result<Package> damaged = readPackage(bytes); !damaged) {
        EXPECT_THAT(getMessage(damaged), testing::Not(HasSubstr("checksum")));
        ++outcomes.refused;
      } else if (isQuickToRun(damaged->plans[0])) {
        outcomes.faulted += !run(damaged->plans[0], arguments);
      }
    }
  }
  return outcomes;
}

TEST(PackageTest, SurvivesDamageUnderARepairedChecksum) {
  Package package = unwrap(readPackage(readStored("v1")));
  package.plans.resize(1);
  for (KernelImage &kernel : package.plans[0].kernels)
    kernel.cubin.clear();
  for (Buffer &buffer : package.plans[0].buffers)
    if (buffer.kind == Buffer::Kind::Temporary)
      buffer.bytes = std::min<uint64_t>(buffer.bytes, 1024);
  Outcomes outcomes = damageEachByte(unwrap(writePackage(package)));
  EXPECT_GT(outcomes.refused, 1000);
  EXPECT_GT(outcomes.faulted, 0);
}

TEST(PackageTest, SurvivesDamageToVersion1) {
  EXPECT_GT(damageEachByte(readStored("v1-dots")).refused, 1000);
}
} // namespace
