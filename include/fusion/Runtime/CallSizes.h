// The numbers of a Plan, for the sizes of one call.

#ifndef FUSION_RUNTIME_CALLSIZES_H
#define FUSION_RUNTIME_CALLSIZES_H

#include "fusion/Runtime/DLPack.h"
#include "fusion/Runtime/Plan.h"

#include <memory_resource>

namespace fusion {

class CallSizes {
public:
  explicit CallSizes(
      std::pmr::memory_resource *resource = std::pmr::get_default_resource())
      : values(resource), axes(resource), shelves(resource) {}

  /// Checks the arguments' types and shapes, and reads nothing else of them.
  Status bind(const Plan &plan, std::span<const DLTensor> arguments);

  /// Tensors are numbered through the arguments and then the results.
  std::span<const int64_t> getShape(size_t tensor) const;
  int64_t get(FormulaId formula) const { return values[formula]; }
  uint64_t getBytes(const Buffer &buffer) const {
    return buffer.sized ? get(*buffer.sized) : buffer.bytes;
  }
  /// Where a temporary starts in the workspace.
  uint64_t getOffset(const Buffer &buffer) const {
    return buffer.sized ? shelves[buffer.offset] : buffer.offset;
  }
  uint64_t getWorkspaceBytes() const {
    return shelves.empty() ? plan->workspaceBytes : shelves.back();
  }
  int64_t getBlocks(const KernelLaunch &launch) const {
    return launch.sized.empty() ? launch.blocks : get(launch.sized[0]);
  }
  int64_t getThreads(const KernelLaunch &launch) const {
    return launch.sized.empty() ? launch.threads : get(launch.sized[1]);
  }
  int64_t getScalar(const KernelLaunch &launch, size_t index) const {
    return launch.sized.empty() ? launch.scalars[index]
                                : get(launch.sized[index + 2]);
  }
  Problem getProblem(const LibraryCall &call) const;

  /// The Plan as it is for these sizes alone.
  Plan resolve() const;

  /// Which of a program's variants takes `arguments`. If none does, it is the
  /// one whose `bind` best says why.
  static size_t selectVariant(std::span<const Plan *const> variants,
                              std::span<const DLTensor> arguments);

private:
  /// How far the arguments are from what the Plan takes.
  struct Misses {
    size_t count = 0;
    uint64_t distance = 0;
    auto operator<=>(const Misses &) const = default;
  };
  Misses evaluate(const Plan &plan, std::span<const DLTensor> arguments);
  Error explain(std::span<const DLTensor> arguments) const;
  void resolve(std::vector<Step> &steps) const;

  const Plan *plan = nullptr;
  std::pmr::vector<int64_t> values, axes;
  /// Where each shelf starts, and then where the last ends.
  std::pmr::vector<uint64_t> shelves;
  std::pmr::vector<uint32_t> firstAxes{values.get_allocator()};
  bool hasOverflowed = false;
};

/// Tensors without memory that have `shapes`, and the element types of `plan`'s
/// arguments. They point into `shapes`.
std::vector<DLTensor>
describeArguments(const Plan &plan,
                  const std::vector<std::vector<int64_t>> &shapes);

/// A workspace that is enough for any call that `plan` takes.
uint64_t getLargestWorkspace(const Plan &plan);

} // namespace fusion

#endif // FUSION_RUNTIME_CALLSIZES_H
