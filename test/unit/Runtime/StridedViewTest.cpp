#include "../Support/Testing.h"

#include "fusion/Runtime/StridedView.h"

#include <random>
#include <set>

using namespace fusion;

namespace {
struct Sample {
  StridedView view;
  std::multiset<uint64_t> bytes;
};

Sample makeSample(std::mt19937 &random) {
  TensorType type{random() % 2 ? ElementType::I8 : ElementType::F32};
  int64_t width = getByteWidth(type.element);
  uint64_t address = 1000 + random() % 64;
  std::vector<int64_t> strides;
  std::multiset<uint64_t> bytes;
  for (int64_t byte = 0; byte < width; ++byte)
    bytes.insert(address + byte);
  for (unsigned rank = random() % 4; rank > 0; --rank) {
    type.shape.push_back(int64_t(random() % 5));
    strides.push_back(int64_t(random() % 25) - 12);
    for (uint64_t byte : std::exchange(bytes, {}))
      for (int64_t index = 0; index < type.shape.back(); ++index)
        bytes.insert(byte + index * strides.back() * width);
  }
  return {unwrap(StridedView::create(address, type.element, type.shape,
                                     strides.data())),
          bytes};
}

TEST(StridedViewTest, FindsTheOverlapsThatListingEachByteFinds) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): repeatable
  for (int trial = 0; trial < 20000; ++trial) {
    Sample a = makeSample(random), b = makeSample(random);
    auto isShared = [&](uint64_t byte) { return b.bytes.contains(byte); };
    ASSERT_EQ(a.view.overlaps(b.view), std::ranges::any_of(a.bytes, isShared));
    ASSERT_EQ(a.view.overlapsItself(),
              std::ranges::adjacent_find(a.bytes) != a.bytes.end());
  }
}

TEST(StridedViewTest, TellsApartTheHalvesOfAHugeMatrix) {
  TensorType half{ElementType::F32, {1 << 24, 4096}};
  int64_t strides[] = {8192, 1};
  auto at = [&](uint64_t column) {
    return unwrap(StridedView::create(4096 + 4 * column, half.element,
                                      half.shape, strides));
  };
  EXPECT_FALSE(at(0).overlaps(at(4096)));
  EXPECT_TRUE(at(0).overlaps(at(4095)));
}
} // namespace
