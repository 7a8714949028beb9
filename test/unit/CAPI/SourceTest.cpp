// The parts of the C API that run no program.

#include "fusion-c/Compiler.h"

#include <gmock/gmock.h>

#include <array>
#include <filesystem>

using testing::ElementsAre;
using testing::HasSubstr;

namespace {
const std::string source = R"(
  func.func @other(%mask: tensor<i1>) { return }
  func.func @main(%x: tensor<?x3xbf16>) -> tensor<?x3xbf16> {
    %y = math.floor %x : tensor<?x3xbf16>
    return %y : tensor<?x3xbf16>
  })";

/// Appends the type's code and bits, and then the sizes.
void keepTensor(const DLTensor *tensor, void *user) {
  auto &numbers = *static_cast<std::vector<int64_t> *>(user);
  numbers.insert(numbers.end(), {tensor->dtype.code, tensor->dtype.bits});
  numbers.insert(numbers.end(), tensor->shape, tensor->shape + tensor->ndim);
}

void keepText(const char *text, size_t bytes, void *user) {
  static_cast<std::string *>(user)->assign(text, bytes);
}

TEST(SourceTest, DescribesTheEntrysArguments) {
  std::vector<int64_t> numbers;
  FusionCompileOptions options{sizeof(options), "mine.mlir"};
  auto describe = [&](const std::string &text) {
    numbers.clear();
    return fusionDescribeSource(text.data(), text.size(), &options, keepTensor,
                                &numbers);
  };
  EXPECT_EQ(describe(source), FusionStatusOk);
  EXPECT_THAT(numbers, ElementsAre(kDLBfloat, 16, -1, 3));
  options.entry = "other";
  EXPECT_EQ(describe(source), FusionStatusOk);
  EXPECT_THAT(numbers, ElementsAre(FUSION_DL_BOOL, 8));

  EXPECT_EQ(describe("\nfunc.func @"), FusionStatusCompileError);
  EXPECT_THAT(fusionGetLastError(), HasSubstr("mine.mlir:2:"));
  EXPECT_THAT(numbers, ElementsAre());
  EXPECT_EQ(fusionDescribeSource("", 0, nullptr, nullptr, nullptr),
            FusionStatusInvalidArgument);
}

TEST(SourceTest, EmitsCudaForTheGivenShapes) {
  std::string cuda;
  FusionCompileOptions options{sizeof(options)};
  auto emit = [&](const char *architecture) {
    return fusionEmitCuda(source.data(), source.size(), architecture, &options,
                          keepText, &cuda);
  };
  EXPECT_EQ(emit("sm_90"), FusionStatusInvalidArgument);
  EXPECT_THAT(fusionGetLastError(), HasSubstr("must give its shape"));

  std::array<int64_t, 2> shape = {5, 3};
  DLTensor x{nullptr, {kDLCPU, 0}, 2, {kDLBfloat, 16, 1}, shape.data()};
  options.arguments = &x;
  options.argumentCount = 1;
  EXPECT_EQ(emit("avx2"), FusionStatusInvalidArgument);
  EXPECT_THAT(fusionGetLastError(), HasSubstr("avx2"));
  EXPECT_EQ(cuda, "");
  EXPECT_EQ(emit("sm_90"), FusionStatusOk);
  EXPECT_THAT(cuda, HasSubstr("__global__"));
  EXPECT_THAT(cuda, HasSubstr("floor_kernel("));
}

/// Offers another library under NVRTC's names, and prints what compiling says.
[[noreturn]] void compileWithImpostor() {
  namespace fs = std::filesystem;
  std::string folder = testing::TempDir() + "impostor-XXXXXX";
  if (!mkdtemp(folder.data()))
    std::abort();
  for (const char *name : {"libnvrtc.so.12", "libnvrtc.so.13"})
    fs::create_symlink(LLVM_LIBRARY, fs::path(folder) / name);
  unsetenv("FUSION_LIBRARY_PATH");
  fusionAddLibraryFolder(folder.c_str());

  FusionDeviceOptions where{sizeof(where), FusionDeviceSimulator};
  FusionDevice *device = nullptr;
  FusionProgram *program = nullptr;
  fusionDeviceOpen(&where, &device);
  std::string copy =
      "!t = tensor<f32> func.func @main(%x: !t) -> !t { return %x : !t }";
  FusionStatus status =
      fusionCompile(copy.data(), copy.size(), device, nullptr, &program);
  std::fputs(fusionGetLastError(), stderr);
  fs::remove_all(folder);
  std::_Exit(status);
}

TEST(LibraryFolderDeathTest, IsSearchedBeforeTheToolkit) {
  // A process loads NVRTC once, so this needs a new one.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(compileWithImpostor(),
              testing::ExitedWithCode(FusionStatusDeviceError),
              "impostor-.*/libnvrtc");
  EXPECT_EQ(fusionAddLibraryFolder(nullptr), FusionStatusInvalidArgument);
}
} // namespace
