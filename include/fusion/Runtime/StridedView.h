// Where the bytes of a tensor lie, if they need not be dense or aligned.

#ifndef FUSION_RUNTIME_STRIDEDVIEW_H
#define FUSION_RUNTIME_STRIDEDVIEW_H

#include "fusion/Support/Tensor.h"

#include <algorithm>
#include <array>

namespace fusion {

enum class CopyDirection { ToDense, FromDense };

/// An array of bytes in any device's memory. An element's bytes are one more
/// axis, and axes that continue each other are merged. So a dense tensor has
/// one axis, and the left half of a 4x6 matrix of f32 has {12, 1} and {4, 24}.
class StridedView {
public:
  struct Axis {
    int64_t size, stride;
    bool operator==(const Axis &) const = default;
  };
  static constexpr size_t maxAxes = 33;

  /// `strides` count elements and may be negative. Null means row-major. Fails
  /// if the view would leave the address space.
  static Result<StridedView> create(uint64_t address, ElementType element,
                                    std::span<const int64_t> shape,
                                    const int64_t *strides);
  StridedView(uint64_t address, int64_t bytes);

  uint64_t getAddress() const { return address; }
  /// The fastest comes first, and its stride is 1.
  std::span<const Axis> getAxes() const { return {axes.data(), axisCount}; }
  bool isDense() const { return axisCount == 1; }
  /// The lowest address, and the one after the highest. Equal if it is empty.
  std::pair<uint64_t, uint64_t> getBounds() const { return {begin, end}; }

  /// Whether two elements share a byte. Views may interleave without that.
  /// Where the answer would take long to find, it is yes.
  bool overlapsItself() const;
  bool overlaps(const StridedView &other) const;

  /// Whether each element lies in the same place, if the types are the same.
  bool operator==(const StridedView &other) const {
    return address == other.address &&
           std::ranges::equal(getAxes(), other.getAxes());
  }

  /// The part from `first` to `end - 1` along the last of the axes.
  StridedView slice(int64_t first, int64_t end) const;

  /// For a view of this process's memory.
  void copy(CopyDirection direction, std::byte *dense) const;

private:
  uint64_t address, begin, end;
  std::array<Axis, maxAxes> axes;
  size_t axisCount = 1;
};

} // namespace fusion

#endif // FUSION_RUNTIME_STRIDEDVIEW_H
