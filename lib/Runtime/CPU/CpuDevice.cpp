#include "CpuExecutable.h"

#include "fusion/Support/Memory.h"

#include <algorithm>
#include <chrono>

using namespace fusion;
using namespace fusion::cpu;

namespace {
class CpuDevice : public Device {
public:
  explicit CpuDevice(const Threads &threads) : threads(threads) {
    properties.name = "the CPU";
  }

  int getThreadCount() const override { return threads.getCount(); }
  Result<ExecutablePtr> load(Plan plan) const override {
    return loadExecutable(shared_from_this(), std::move(plan), threads);
  }

  Result<DeviceMemory> allocate(uint64_t bytes) const override;
  Status upload(uint64_t destination,
                std::span<const std::byte> bytes) const override {
    std::ranges::copy(bytes, std::bit_cast<std::byte *>(destination));
    return {};
  }
  Status download(uint64_t source, std::span<std::byte> bytes) const override {
    std::copy_n(std::bit_cast<const std::byte *>(source), bytes.size(),
                bytes.data());
    return {};
  }
  Status synchronize(Stream) const override { return {}; }

  uint64_t getAlignment(ElementType type) const override {
    return getByteWidth(getPartType(type));
  }
  Status copy(const StridedView &view, CopyDirection direction, uint64_t dense,
              Stream) const override;

  Result<double>
  measureMedianMs(const std::function<Status(size_t)> &call) const override;

private:
  Threads threads;
};
} // namespace

Result<DeviceMemory> CpuDevice::allocate(uint64_t bytes) const {
  FUSION_TRY(checkFitsInMemory(bytes, "the allocation"));
  void *memory = nullptr;
  if (bytes > 0 && posix_memalign(&memory, Plan::workspaceAlignment, bytes))
    return makeError("cannot allocate {}", formatBytes(bytes));
  return DeviceMemory(memory, std::free);
}

Status CpuDevice::copy(const StridedView &view, CopyDirection direction,
                       uint64_t dense, Stream) const {
  // As much as a kernel's thread moves.
  constexpr int64_t bytesPerThread = 96 << 10;
  std::span<const StridedView::Axis> axes = view.getAxes();
  int64_t slices = axes.back().size, sliceBytes = 1;
  for (const StridedView::Axis &axis : axes.first(axes.size() - 1))
    sliceBytes *= axis.size;
  threads.forEachRange(slices, slices * sliceBytes / bytesPerThread,
                       [&](int64_t first, int64_t end) {
                         view.slice(first, end)
                             .copy(direction, std::bit_cast<std::byte *>(
                                                  dense + first * sliceBytes));
                       });
  return {};
}

Result<double>
CpuDevice::measureMedianMs(const std::function<Status(size_t)> &call) const {
  using Clock = std::chrono::steady_clock;
  constexpr size_t fewestCalls = 5, mostCalls = 1001;
  constexpr std::chrono::milliseconds patience(500);
  // The first call wakes the threads and fills the caches.
  FUSION_TRY(call(0));

  std::vector<std::chrono::duration<double, std::milli>> times;
  Clock::time_point deadline = Clock::now() + patience;
  while (times.size() < fewestCalls ||
         (times.size() < mostCalls && Clock::now() < deadline)) {
    Clock::time_point start = Clock::now();
    FUSION_TRY(call(times.size() + 1));
    times.emplace_back(Clock::now() - start);
  }
  std::ranges::sort(times);
  return times[times.size() / 2].count();
}

Result<DevicePtr> fusion::openCpu(int threads) {
  Result<Threads> pool = Threads::create(threads);
  FUSION_TRY(pool);
  return std::make_shared<CpuDevice>(*pool);
}
