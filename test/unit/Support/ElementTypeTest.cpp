// Holds the table's bare numbers to the headers that define them.

#include "fusion/Support/ElementType.h"
#include "fusion-c/Runtime.h"

#include <gtest/gtest.h>
#include <library_types.h>

using namespace fusion;
using enum ElementType;

namespace {
TEST(ElementTypeTest, HasTheCodesOfDLPackAndCuda) {
  const std::vector<std::tuple<ElementType, int, std::optional<int>>> codes = {
      {F64, kDLFloat, CUDA_R_64F},
      {F32, kDLFloat, CUDA_R_32F},
      {F16, kDLFloat, CUDA_R_16F},
      {BF16, kDLBfloat, CUDA_R_16BF},
      {F8E4M3FN, FUSION_DL_FLOAT8_E4M3FN, CUDA_R_8F_E4M3},
      {F8E5M2, FUSION_DL_FLOAT8_E5M2, CUDA_R_8F_E5M2},
      {I64, kDLInt, CUDA_R_64I},
      {I32, kDLInt, CUDA_R_32I},
      {I8, kDLInt, CUDA_R_8I},
      {I1, FUSION_DL_BOOL, std::nullopt},
      {ComplexF32, kDLComplex, CUDA_C_32F},
      {ComplexF64, kDLComplex, CUDA_C_64F},
      {UI8, kDLUInt, CUDA_R_8U},
      {I16, kDLInt, CUDA_R_16I}};
  int stored = 0;
  for (auto [type, dlpack, cuda] : codes) {
    EXPECT_EQ(static_cast<int>(type), stored++) << "packages hold this number";
    EXPECT_EQ(getInfo(type).dlpackCode, dlpack) << toString(type);
    EXPECT_EQ(getInfo(type).cudaCode, cuda) << toString(type);
  }
}

TEST(ElementTypeTest, FindsEachTypeByEachOfItsNames) {
  for (auto column : {&ElementInfo::name, &ElementInfo::dtype,
                      &ElementInfo::npy, &ElementInfo::safetensors}) {
    for (const ElementInfo &info : elementTypes) {
      std::string_view name = info.*column;
      EXPECT_EQ(findElementType(column, name),
                name.empty() ? std::nullopt : std::optional(info.type));
    }
    EXPECT_EQ(findElementType(column, "f24"), std::nullopt);
  }
}
} // namespace
