// Checks a call's tensors, and runs it. Kernels take only dense, aligned
// tensors, so any other is staged: copied to or from the end of the workspace.

#include "DLPack.h"
#include "Entry.h"
#include "Handles.h"
#include "StackArena.h"

#include <algorithm>
#include <bit>

using namespace fusion;
using namespace fusion::capi;

static uint64_t alignUp(uint64_t bytes) {
  constexpr uint64_t alignment = Plan::workspaceAlignment;
  return (bytes + alignment - 1) / alignment * alignment;
}

/// With room to align it, so that callers need not.
static uint64_t padWorkspace(uint64_t bytes) {
  return bytes == 0 ? 0 : bytes + Plan::workspaceAlignment;
}

namespace {
/// Tensors are numbered through the arguments and then the results.
class Call {
public:
  Call(const FusionExecutable &executable, const FusionCall &call,
       StackArena &arena)
      : executable(executable), plan(executable.getPlan()), call(call),
        arena(arena), count(plan.arguments.size() + plan.results.size()),
        slots(arena.reserve<Slot>(count)), usedBytes(plan.workspaceBytes) {}

  /// Checks each tensor by itself, and decides where the kernels find it.
  Status bind();
  uint64_t getWorkspaceBytes() const { return padWorkspace(usedBytes); }
  Status checkMemory() const;
  Status run() const;

private:
  struct Slot {
    std::pair<uint64_t, uint64_t> bounds;
    /// In the workspace if `isStaged`.
    uint64_t address;
    bool isStaged;
  };

  bool isResult(size_t index) const { return index >= plan.arguments.size(); }
  const DLTensor &getTensor(size_t index) const {
    return isResult(index) ? call.results[index - plan.arguments.size()]
                           : call.arguments[index];
  }
  const TensorType &getType(size_t index) const {
    return isResult(index) ? plan.results[index - plan.arguments.size()]
                           : plan.arguments[index];
  }
  std::string getName(size_t index) const {
    return nameTensor(executable.argumentNames, index);
  }
  /// Views are large, so they are made anew where they are needed.
  Result<StridedView> getView(size_t index) const {
    const DLTensor &tensor = getTensor(index);
    return StridedView::create(std::bit_cast<uintptr_t>(tensor.data) +
                                   tensor.byte_offset,
                               getType(index), tensor.strides);
  }
  std::optional<size_t> findDonor(size_t index) const;
  Status bindTensor(size_t index);
  Status checkResult(size_t index) const;

  const FusionExecutable &executable;
  const Plan &plan;
  const FusionCall &call;
  StackArena &arena;
  size_t count;
  std::pmr::vector<Slot> slots;
  uint64_t usedBytes;
};
} // namespace

std::optional<size_t> Call::findDonor(size_t index) const {
  if (isResult(index))
    if (auto donor = plan.donors.find(index - plan.arguments.size());
        donor != plan.donors.end())
      return donor->second;
  return std::nullopt;
}

Status Call::bindTensor(size_t index) {
  const DLTensor &tensor = getTensor(index);
  const TensorType &type = getType(index);
  FUSION_TRY(checkType(tensor, type));
  FUSION_TRY(checkLocation(tensor, executable.location));
  bool isEmpty = type.getByteSize() == 0;
  if (!tensor.data && !isEmpty)
    return Error{"has null data"};
  Result<StridedView> view = getView(index);
  if (!view)
    return makeError("is impossible: {}", view.error().message);
  bool isUsable =
      view->isDense() &&
      view->getAddress() % executable.getAlignment(type.element) == 0;
  slots.push_back(
      {view->getBounds(), view->getAddress(), !isEmpty && !isUsable});
  return {};
}

Status Call::bind() {
  if (call.argumentCount != plan.arguments.size() ||
      call.resultCount != plan.results.size())
    return makeError("the call has {} arguments and {} results, but the "
                     "program has {} and {}",
                     call.argumentCount, call.resultCount,
                     plan.arguments.size(), plan.results.size());
  if (call.argumentCount > 0)
    FUSION_TRY(checkPresent(call.arguments, "call->arguments"));
  if (call.resultCount > 0)
    FUSION_TRY(checkPresent(call.results, "call->results"));
  for (size_t index = 0; index < count; ++index)
    if (Status status = bindTensor(index); !status)
      return makeError("{} {}", getName(index), status.error().message);

  // The kernels find a donor where they leave its result.
  for (auto [result, argument] : plan.donors)
    slots[argument].isStaged = false;
  for (size_t index = 0; index < count; ++index) {
    Slot &slot = slots[index];
    if (slot.isStaged) {
      slot.address = alignUp(usedBytes);
      usedBytes = slot.address + getType(index).getByteSize();
    }
    if (std::optional<size_t> donor = findDonor(index))
      slots[*donor] = {slots[*donor].bounds, slot.address, slot.isStaged};
  }
  return {};
}

Status Call::checkResult(size_t index) const {
  StridedView result = *getView(index);
  if (result.overlapsItself())
    return makeError("{} overlaps itself: its strides give two elements the "
                     "same memory",
                     getName(index));
  auto [begin, end] = result.getBounds();
  for (size_t other = 0; other < index; ++other) {
    if (slots[other].bounds.second <= begin || end <= slots[other].bounds.first)
      continue;
    StridedView view = *getView(other);
    if (!(findDonor(index) == other && view == result) && view.overlaps(result))
      return makeError("{} overlaps {}", getName(index), getName(other));
  }
  return {};
}

Status Call::checkMemory() const {
  for (size_t index = plan.arguments.size(); index < count; ++index)
    FUSION_TRY(checkResult(index));
  uint64_t needed = getWorkspaceBytes();
  if (needed == 0)
    return {};
  if (call.workspaceBytes < needed) {
    auto staged = std::ranges::find(slots, true, &Slot::isStaged);
    return makeError(
        "the workspace has {} bytes, but this call needs {}{}",
        call.workspaceBytes, needed,
        staged == slots.end()
            ? ""
            : fmt::format("; {} is copied through it, because of strides or "
                          "alignment",
                          getName(staged - slots.begin())));
  }
  FUSION_TRY(checkPresent(call.workspace, "call->workspace"));
  StridedView workspace(std::bit_cast<uintptr_t>(call.workspace),
                        static_cast<int64_t>(needed));
  for (size_t index = 0; index < count; ++index)
    if (getView(index)->overlaps(workspace))
      return makeError("the workspace overlaps {}", getName(index));
  return {};
}

Status Call::run() const {
  uint64_t workspace = alignUp(std::bit_cast<uintptr_t>(call.workspace));
  auto addresses = arena.reserve<uint64_t>(count);
  for (const Slot &slot : slots)
    addresses.push_back(slot.address + (slot.isStaged ? workspace : 0));
  auto copyIfMoved = [&](size_t index, CopyDirection direction) -> Status {
    StridedView view = *getView(index);
    if (view.isDense() && view.getAddress() == addresses[index])
      return {};
    return executable.copy(view, direction, addresses[index], call.stream);
  };
  for (size_t index = 0; !isResult(index); ++index)
    FUSION_TRY(copyIfMoved(index, CopyDirection::ToDense));
  FUSION_TRY(executable.run(addresses, workspace, call.stream));
  for (size_t index = plan.arguments.size(); index < count; ++index)
    FUSION_TRY(copyIfMoved(index, CopyDirection::FromDense));
  return {};
}

/// Calls `use` with the bound call.
template <typename Use>
static Status withCall(const FusionExecutable *executable,
                       const FusionCall *given, const Use &use) {
  FUSION_TRY(checkPresent(executable, "executable"));
  Result<FusionCall> fields =
      readStruct(given, "call", FUSION_SIZE_THROUGH(FusionCall, stream));
  FUSION_TRY(fields);
  StackArena arena;
  Call call(*executable, *fields, arena);
  FUSION_TRY(call.bind());
  return use(call);
}

FusionStatus fusionGetWorkspaceSize(const FusionExecutable *executable,
                                    const FusionCall *given, size_t *bytes) {
  return enter([&](FusionStatus &) -> Status {
    FUSION_TRY(clearOutput(bytes, "bytes"));
    if (executable && !given) {
      *bytes = padWorkspace(executable->getPlan().workspaceBytes);
      return {};
    }
    return withCall(executable, given, [&](const Call &call) {
      *bytes = call.getWorkspaceBytes();
      return Status();
    });
  });
}

FusionStatus fusionRun(const FusionExecutable *executable,
                       const FusionCall *given) {
  return enter([&](FusionStatus &code) {
    return withCall(executable, given, [&](const Call &call) -> Status {
      FUSION_TRY(call.checkMemory());
      code = FusionStatusDeviceError;
      return call.run();
    });
  });
}
