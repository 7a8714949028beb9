#include "Testing.h"

#include "fusion/Support/Memory.h"
#include "fusion/Support/SharedLibrary.h"

using namespace fusion;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {
TEST(TensorTest, PrintsTypesAsMlirDoes) {
  EXPECT_EQ(toString({ElementType::BF16, {-1, 768}}), "tensor<?x768xbf16>");
  EXPECT_EQ(toString({ElementType::ComplexF32, {}}), "tensor<complex<f32>>");
}

TEST(TensorTest, CountsBytes) {
  EXPECT_EQ((TensorType{ElementType::ComplexF64, {2, 3}}).getByteSize(), 96U);
  EXPECT_EQ((TensorType{ElementType::I1, {}}).getByteSize(), 1U);
  EXPECT_EQ((TensorType{ElementType::F32, {0, 3}}).getByteSize(), 0U);
}

TEST(TensorTest, RoundsWhatItStores) {
  EXPECT_THAT(getValues(makeTensor({ElementType::BF16, {2}}, {257, 259})),
              ElementsAre(256, 260));
  EXPECT_THAT(getValues(makeTensor({ElementType::I8, {2}}, {-3, 130})),
              ElementsAre(-3, -126));
  EXPECT_THAT(getValues(makeTensor({ElementType::I1, {2}}, {-1, 2})),
              ElementsAre(1, 0));
}

TEST(TensorTest, RefusesWhatCannotFit) {
  constexpr int64_t huge = int64_t{1} << 50;
  EXPECT_THAT(getMessage(Tensor::create({ElementType::F32, {huge}})),
              HasSubstr("4.00 PiB is needed"));
  EXPECT_THAT(getMessage(Tensor::create({ElementType::F32, {huge, huge}})),
              HasSubstr("too large"));
}

TEST(MemoryTest, FormatsSizes) {
  EXPECT_EQ(formatBytes(1023), "1023 B");
  EXPECT_EQ(formatBytes(1536), "1.50 KiB");
  EXPECT_EQ(formatBytes(147 << 20), "147 MiB");
}

TEST(SharedLibraryTest, TakesTheFirstCandidateThatLoads) {
  SharedLibrary library =
      unwrap(SharedLibrary::open({"libmissing.so", "libm.so.6"}));
  double (*cubeRoot)(double) = nullptr;
  ASSERT_TRUE(library.bind("cbrt", cubeRoot));
  EXPECT_EQ(cubeRoot(8), 2);
  EXPECT_THAT(getMessage(library.bind("nothing", cubeRoot)),
              HasSubstr("libm.so.6 has no symbol nothing"));
  EXPECT_THAT(getMessage(SharedLibrary::open({"libmissing.so"})),
              HasSubstr("libmissing.so"));
}
} // namespace
