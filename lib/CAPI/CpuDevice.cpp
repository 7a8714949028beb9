#include "Handles.h"
#include "StackArena.h"

#include "fusion/Support/Memory.h"

#include <algorithm>
#include <bit>

using namespace fusion;
using namespace fusion::capi;

namespace {
struct CpuExecutable : FusionExecutable {
  explicit CpuExecutable(cpu::Executable loaded) : loaded(std::move(loaded)) {}

  const Plan &getPlan() const override { return loaded.getPlan(); }
  uint64_t getAlignment(ElementType type) const override {
    return getByteWidth(getPartType(type));
  }
  Status copy(const StridedView &view, CopyDirection direction, uint64_t dense,
              void *) const override {
    view.copy(direction, std::bit_cast<std::byte *>(dense));
    return {};
  }
  Status run(std::span<const uint64_t> tensors, uint64_t workspace,
             void *) const override {
    StackArena arena;
    auto pointers = arena.reserve<void *>(tensors.size());
    for (uint64_t address : tensors)
      pointers.push_back(std::bit_cast<void *>(address));
    size_t arguments = getPlan().arguments.size();
    return loaded.execute({std::span(pointers).first(arguments),
                           std::span(pointers).subspan(arguments),
                           std::bit_cast<void *>(workspace)});
  }

  cpu::Executable loaded;
};

struct CpuDevice : FusionDevice {
  Result<Allocation> allocate(size_t bytes) const override {
    FUSION_TRY(checkFitsInMemory(bytes, "the allocation"));
    void *memory = nullptr;
    if (posix_memalign(&memory, Plan::workspaceAlignment, bytes) != 0)
      return makeError("cannot allocate {}", formatBytes(bytes));
    return Allocation(memory, std::free);
  }
  Status upload(void *destination,
                std::span<const std::byte> bytes) const override {
    std::ranges::copy(bytes, static_cast<std::byte *>(destination));
    return {};
  }
  Status download(const void *source,
                  std::span<std::byte> bytes) const override {
    std::copy_n(static_cast<const std::byte *>(source), bytes.size(),
                bytes.data());
    return {};
  }
  Status synchronize(void *) const override { return {}; }

  Result<std::unique_ptr<FusionExecutable>>
  prepare(const FusionProgram &program) const override {
    Result<cpu::Executable> loaded = cpu::Executable::load(
        program.package.plans.front(), program.hostCode, threads);
    FUSION_TRY(loaded);
    return std::make_unique<CpuExecutable>(std::move(*loaded));
  }

  int threads = 0;
};
} // namespace

Result<std::unique_ptr<FusionDevice>>
capi::openCpu(const FusionDeviceOptions &options) {
  auto device = std::make_unique<CpuDevice>();
  device->threads = options.threads;
  return device;
}
