#include "fusion/Runtime/StridedView.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

using namespace fusion;
using Axis = StridedView::Axis;

/// No machine has more, and sums of a few such spans cannot overflow.
static constexpr double maxSpan = 0x1p58;

StridedView::StridedView(uint64_t address, int64_t bytes)
    : address(address), begin(address), end(address + bytes) {
  axes[0] = {bytes, 1};
}

Result<StridedView> StridedView::create(uint64_t address, ElementType element,
                                        std::span<const int64_t> shape,
                                        const int64_t *strides) {
  assert(shape.size() < maxAxes && "the compiler limits the rank");
  int64_t width = getByteWidth(element);
  int64_t bytes =
      std::accumulate(shape.begin(), shape.end(), width, std::multiplies());
  bool isStrided = strides && bytes > 0;
  StridedView view(address, isStrided ? width : bytes);
  for (size_t index = isStrided ? shape.size() : 0; index-- > 0;) {
    int64_t size = shape[index];
    if (size == 1)
      continue;
    if (std::abs(double(strides[index])) * double(size) * double(width) >
        maxSpan / maxAxes)
      return makeError("its stride {} along axis {} exceeds any memory",
                       strides[index], index);
    int64_t stride = strides[index] * width;
    (stride < 0 ? view.begin : view.end) += stride * (size - 1);
    Axis &last = view.axes[view.axisCount - 1];
    if (stride == last.size * last.stride)
      last.size *= size;
    else
      view.axes[view.axisCount++] = {size, stride};
  }
  if (view.begin > address || view.end < address)
    return Error{"it reaches beyond the ends of memory"};
  return view;
}

//===----------------------------------------------------------------------===//
// Overlap
//===----------------------------------------------------------------------===//

namespace {
/// Asks whether multiples of some strides can add up to a distance.
class StrideSum {
public:
  /// Allows `stride` up to `most` times.
  void add(int64_t stride, int64_t most) {
    if (stride == 0)
      return;
    stride = std::abs(stride);
    std::span used(terms.data(), count);
    auto same = std::ranges::find(used, stride, &Term::stride);
    if (same == used.end())
      terms[count++] = {stride, most};
    else
      same->most += most;
    reach += stride * most;
  }

  bool canReach(int64_t distance) {
    std::ranges::sort(std::span(terms.data(), count), std::greater(),
                      &Term::stride);
    return search(0, distance, reach);
  }

private:
  struct Term {
    int64_t stride, most;
  };

  /// With the largest stride first, usual layouts leave one or two choices at
  /// each level. In general this is a knapsack, hence the budget.
  bool search(size_t index, int64_t distance, int64_t left) {
    if (distance < 0 || distance > left)
      return false;
    if (index == count || --budget < 0)
      return true;
    auto [stride, most] = terms[index];
    left -= stride * most;
    for (int64_t times = std::min(most, distance / stride);
         times >= 0 && distance - times * stride <= left; --times)
      if (search(index + 1, distance - times * stride, left))
        return true;
    return false;
  }

  std::array<Term, 2 * StridedView::maxAxes> terms;
  size_t count = 0;
  int64_t reach = 0, budget = 1 << 20;
};
} // namespace

bool StridedView::overlaps(const StridedView &other) const {
  if (std::max(begin, other.begin) >= std::min(end, other.end))
    return false;
  // Steps up from our lowest byte must meet steps down from the other's
  // highest.
  StrideSum sum;
  for (const StridedView *view : {this, &other})
    for (auto [size, stride] : view->getAxes())
      sum.add(stride, size - 1);
  return sum.canReach(static_cast<int64_t>(other.end - 1 - begin));
}

bool StridedView::overlapsItself() const {
  // Two indices meet if a move along some axis can be undone along earlier
  // ones.
  StrideSum moves;
  int64_t extent = 0;
  for (auto [size, stride] : getAxes()) {
    if (size < 2)
      continue;
    StrideSum sum = moves;
    sum.add(stride, size - 2);
    if (sum.canReach(extent - std::abs(stride)))
      return true;
    // A move may go either way, so it is counted from the furthest one back.
    moves.add(stride, 2 * (size - 1));
    extent += std::abs(stride) * (size - 1);
  }
  return false;
}

//===----------------------------------------------------------------------===//
// Copying
//===----------------------------------------------------------------------===//

StridedView StridedView::slice(int64_t first, int64_t end) const {
  StridedView part = *this;
  auto &[size, stride] = part.axes[axisCount - 1];
  part.address += first * stride;
  (stride < 0 ? part.end : part.begin) += first * stride;
  (stride < 0 ? part.begin : part.end) -= (size - end) * stride;
  size = end - first;
  return part;
}

/// Calls `visit` with the address of each run along the first axis, in order.
template <typename Visit>
static void forEachRun(std::span<const Axis> axes, uint64_t address,
                       const Visit &visit) {
  auto [size, stride] = axes.back();
  for (int64_t index = 0; index < size; ++index, address += stride) {
    if (axes.size() == 1)
      visit(std::bit_cast<std::byte *>(address));
    else
      forEachRun(axes.first(axes.size() - 1), address, visit);
  }
}

void StridedView::copy(CopyDirection direction, std::byte *dense) const {
  auto copyRuns = [&](auto bytes) {
    auto copyRun = [&](std::byte *run) {
      if (direction == CopyDirection::ToDense)
        std::memcpy(dense, run, bytes);
      else
        std::memcpy(run, dense, bytes);
      dense += bytes;
    };
    if (isDense())
      copyRun(std::bit_cast<std::byte *>(address));
    else
      forEachRun(getAxes().subspan(1), address, copyRun);
  };
  // A size that the compiler knows spares each lone element a call.
  switch (axes[0].size) {
  case 0:
    return;
  case 2:
    return copyRuns(std::integral_constant<size_t, 2>());
  case 4:
    return copyRuns(std::integral_constant<size_t, 4>());
  case 8:
    return copyRuns(std::integral_constant<size_t, 8>());
  default:
    return copyRuns(static_cast<size_t>(axes[0].size));
  }
}
