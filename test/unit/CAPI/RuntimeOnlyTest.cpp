// The library that has no compiler.

#include "fusion-c/Runtime.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>

using testing::HasSubstr;

namespace {
/// Prepares a stored package, and returns the error.
std::string prepare(const char *name, FusionDeviceKind kind) {
  std::ostringstream stream;
  stream << std::ifstream(std::filesystem::path(PACKAGE_FOLDER) / name).rdbuf();
  std::string package = stream.str();
  FusionDeviceOptions options{sizeof(options), kind};
  FusionDevice *device = nullptr;
  FusionProgram *program = nullptr;
  FusionExecutable *executable = nullptr;
  bool fails = fusionDeviceOpen(&options, &device) ||
               fusionProgramLoad(package.data(), package.size(), &program) ||
               fusionPrepare(program, device, &executable);
  fusionExecutableDestroy(executable);
  fusionProgramDestroy(program);
  fusionDeviceDestroy(device);
  return fails ? fusionGetLastError() : "";
}

TEST(RuntimeOnlyTest, NamesTheLibraryThatLoadsCodeForACpu) {
  EXPECT_THAT(prepare("v2.pkg", FusionDeviceCpu),
              HasSubstr("link libFusion.so (Fusion::C in CMake) instead"));
  EXPECT_EQ(prepare("v2-dots.pkg", FusionDeviceCpu),
            "the program is compiled for sm_90, which a CPU cannot run");
  EXPECT_EQ(prepare("v2-dots.pkg", FusionDeviceSimulator), "");
}

TEST(RuntimeOnlyTest, ListsTheElementTypes) {
  std::vector<std::string> rows;
  while (const FusionElementType *type = fusionGetElementType(rows.size()))
    rows.push_back((std::ostringstream()
                    << type->name << ' ' << type->dtypeName << ' '
                    << +type->dtype.code << ' ' << +type->dtype.bits)
                       .str());
  EXPECT_THAT(rows, testing::IsSupersetOf({"bf16 bfloat16 4 16", "i1 bool 6 8",
                                           "ui8 uint8 1 8", "i16 int16 0 16"}));
}
} // namespace
