#include "fusion/Jit/KernelCompiler.h"

#include "../Support/Testing.h"

#include <thread>

using namespace fusion;
using testing::HasSubstr;
using testing::Not;
namespace fs = std::filesystem;

namespace {
KernelSource makeKernel(const std::string &body) {
  return {"k", R"(extern "C" __global__ void k(float *p) {)" + body + "}"};
}

const KernelSource multiplyAdd = makeKernel("p[0] = p[1] * p[2] + p[3];");

class KernelCompilerTest : public FolderTest {
protected:
  /// Compiles as a new process would, and says how often NVRTC ran.
  int countCompilations(const KernelSource &source = multiplyAdd,
                        int architecture = 90) {
    KernelCompiler compiler({getPath("cache")});
    EXPECT_THAT(unwrap(compiler.compile({source}, architecture))[0].ptx,
                HasSubstr(fmt::format(".target sm_{}", architecture)));
    return compiler.getCompilationCount();
  }

  std::vector<fs::path> listEntries() const {
    std::vector<fs::path> entries;
    for (const auto &entry : fs::directory_iterator(getPath("cache")))
      if (entry.file_size() != 0)
        entries.push_back(entry.path());
    return entries;
  }
};

TEST_F(KernelCompilerTest, GivesPtxWithoutContractionAndACubin) {
  KernelCompiler compiler({/*folder=*/""});
  KernelImage image = unwrap(compiler.compile({multiplyAdd}, 90))[0];
  EXPECT_THAT(image.ptx, HasSubstr("mul.rn.f32"));
  EXPECT_THAT(image.ptx, Not(HasSubstr("fma")));
  EXPECT_EQ(image.ptx.find('\0'), std::string::npos);
  EXPECT_THAT(image.cubin, testing::StartsWith("\177ELF"));
  EXPECT_GT(image.registers, 0);
  EXPECT_EQ(image.stackBytes + image.spillBytes + image.sharedBytes, 0);
}

TEST_F(KernelCompilerTest, ReportsEachEntrysResources) {
  std::string text = multiplyAdd.text + R"(
    extern "C" __global__ void __launch_bounds__(1024, 2) big(float *p) {
      __shared__ float tile[100];
      float held[64];
      #pragma unroll
      for (int i = 0; i < 64; ++i) held[i] = ((volatile float *)p)[i];
      tile[threadIdx.x] = p[0];
      __syncthreads();
      #pragma unroll
      for (int i = 0; i < 64; ++i) ((volatile float *)p)[i] = held[i] * tile[7];
    })";
  KernelCompiler compiler({/*folder=*/""});
  auto images = unwrap(compiler.compile({{"big", text}, {"k", text}}, 80));
  EXPECT_EQ(images[0].registers, 32);
  EXPECT_EQ(images[0].sharedBytes, 400);
  EXPECT_GT(images[0].spillBytes, 0);
  EXPECT_GT(images[0].stackBytes, 0);
  EXPECT_EQ(images[1].sharedBytes + images[1].spillBytes, 0);
}

TEST_F(KernelCompilerTest, CompilesATextOnceAcrossCallsAndThreads) {
  KernelCompiler compiler({/*folder=*/""});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread &thread : threads)
      thread = std::jthread([&] {
        EXPECT_TRUE(
            compiler.compile({multiplyAdd, makeKernel(""), multiplyAdd}, 90));
      });
  }
  EXPECT_EQ(compiler.getCompilationCount(), 2);
}

TEST_F(KernelCompilerTest, ExplainsAFailure) {
  KernelCompiler compiler({getPath("cache")});
  EXPECT_THAT(getMessage(compiler.compile({makeKernel("oops;")}, 90)),
              HasSubstr(R"(identifier "oops" is undefined)"));
  EXPECT_THAT(getMessage(compiler.compile({multiplyAdd}, 70)),
              HasSubstr("cannot compile kernel k for sm_70"));
  EXPECT_THAT(getMessage(compiler.compile({{"other", multiplyAdd.text}}, 90)),
              HasSubstr("no kernel named other"));
}

TEST_F(KernelCompilerTest, KeysTheDiskCacheByTextAndArchitecture) {
  EXPECT_EQ(countCompilations(), 1);
  EXPECT_EQ(countCompilations(), 0);
  EXPECT_EQ(countCompilations(multiplyAdd, 80), 1);
  EXPECT_EQ(countCompilations(makeKernel("p[0] = 1;")), 1);
}

TEST_F(KernelCompilerTest, RecompilesADamagedEntry) {
  countCompilations();
  fs::path entry = listEntries().at(0);
  std::string good = readFile(entry), flipped = good;
  flipped[good.size() / 2] ^= 1;
  for (const std::string &bad :
       {flipped, good.substr(0, good.size() - 1), std::string()}) {
    std::ofstream(entry) << bad;
    EXPECT_EQ(countCompilations(), 1);
    EXPECT_EQ(countCompilations(), 0);
  }
}

TEST_F(KernelCompilerTest, KeepsTheCachePrivate) {
  countCompilations();
  fs::path entry = listEntries().at(0);
  EXPECT_EQ(fs::status(getPath("cache")).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entry).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(entry, fs::perms::all);
  EXPECT_EQ(countCompilations(), 1);
}

TEST_F(KernelCompilerTest, LetsManyCompilersFillOneCache) {
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread &thread : threads)
      thread = std::jthread([&] { countCompilations(); });
  }
  EXPECT_EQ(listEntries().size(), 1U);
  EXPECT_EQ(countCompilations(), 0);
}

TEST_F(KernelCompilerTest, CapsTheCacheAndSparesOtherFiles) {
  countCompilations();
  uint64_t entryBytes = fs::file_size(listEntries().at(0));
  std::ofstream(getPath("cache/notes")) << "mine";
  KernelCompiler compiler(
      {getPath("cache"), entryBytes * 3 / 2, std::chrono::seconds(0)});
  ASSERT_TRUE(compiler.compile({multiplyAdd}, 100));
  ASSERT_TRUE(compiler.compile({makeKernel("p[0] = 1;")}, 90));
  EXPECT_EQ(readFile(getPath("cache/notes")), "mine");
  fs::remove(getPath("cache/notes"));
  EXPECT_EQ(listEntries().size(), 1U);
}

TEST_F(KernelCompilerTest, OnlyWarnsIfTheCacheCannotBeWritten) {
  std::ofstream(getPath("file")) << "not a folder";
  std::vector<std::string> warnings;
  KernelCacheOptions options{getPath("file/cache")};
  options.warn = [&](const std::string &text) { warnings.push_back(text); };
  EXPECT_TRUE(
      KernelCompiler(options).compile({multiplyAdd, makeKernel("")}, 90));
  EXPECT_THAT(warnings,
              testing::ElementsAre(HasSubstr("cannot write the kernel cache")));
}
} // namespace
