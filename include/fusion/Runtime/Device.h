// Where programs run: the CPU, a GPU, or the simulator in its place.

#ifndef FUSION_RUNTIME_DEVICE_H
#define FUSION_RUNTIME_DEVICE_H

#include "fusion/Runtime/Plan.h"
#include "fusion/Runtime/StridedView.h"
#include "fusion/Simulator/Simulator.h"

#include <functional>

namespace fusion {

class Executable;

/// A `CUstream`. The CPU ignores it.
using Stream = void *;

/// A device's memory, which is freed with its last copy. It is aligned to
/// `Plan::workspaceAlignment`, and null if its size is zero.
using DeviceMemory = std::shared_ptr<void>;

/// What the simulator counted in one step.
struct StepCounts {
  FusionSimCounters total;
  /// For each of a kernel's reads, and then its writes.
  std::vector<FusionSimSectors> sectors;
};

/// Any thread may use a device.
class Device : public std::enable_shared_from_this<Device> {
public:
  enum class Kind { Cpu, Cuda, Simulator };

  struct Properties {
    Kind kind = Kind::Cpu;
    std::string name;
    /// Which of the visible GPUs it is.
    int ordinal = 0;
    /// The compute capability, as in 90 for sm_90. These are 0 for the CPU.
    int architecture = 0, smCount = 0, cacheBytes = 0;
  };

  virtual ~Device() = default;

  const Properties &getProperties() const { return properties; }
  Kind getKind() const { return properties.kind; }
  /// The most CPU threads that a call from this thread would use; 0 for a GPU.
  virtual int getThreadCount() const { return 0; }

  /// Does all the loading and allocating that calls would otherwise need.
  virtual Result<std::shared_ptr<const Executable>> load(Plan plan) const = 0;

  virtual Result<DeviceMemory> allocate(uint64_t bytes) const = 0;
  /// These two have finished when they return.
  virtual Status upload(uint64_t destination,
                        std::span<const std::byte> bytes) const = 0;
  virtual Status download(uint64_t source,
                          std::span<std::byte> bytes) const = 0;
  /// Waits for `stream`, and reports a failure of the work on it.
  virtual Status synchronize(Stream stream) const = 0;

  /// What kernels need of a dense tensor's address.
  virtual uint64_t getAlignment(ElementType type) const = 0;
  /// Within the device's memory. This neither allocates nor waits.
  virtual Status copy(const StridedView &view, CopyDirection direction,
                      uint64_t dense, Stream stream) const = 0;

  /// The median time that the work of `call` takes on the null stream, in
  /// milliseconds. Its argument counts the calls.
  virtual Result<double>
  measureMedianMs(const std::function<Status(size_t)> &call) const = 0;
  /// For the last launch, which had `buffers` pointers.
  virtual Result<StepCounts> getCounts(size_t buffers) const {
    return Error{"only the simulator counts"};
  }

protected:
  Properties properties;
};

using DevicePtr = std::shared_ptr<const Device>;

constexpr int maxCpuThreads = 1024;

/// With 0 `threads`, each call takes as many as OpenMP would give its caller.
Result<DevicePtr> openCpu(int threads = 0);

/// An older GPU can be opened, but nothing can be compiled for it.
constexpr int firstArchitecture = 80;

struct GpuOptions {
  /// Among those that `CUDA_VISIBLE_DEVICES` leaves.
  int ordinal = 0;
  /// The caller's, in the primary one's place.
  CUcontext context = nullptr;
  std::string driver = "libcuda.so.1";
};
Result<DevicePtr> openGpu(const GpuOptions &options = {});

/// Whether the driver finds a GPU, be it one that `openGpu` can use or not.
bool isGpuPresent();

struct SimulatorOptions {
  int architecture = 90;
  /// 0 selects the architecture's usual count.
  int smCount = 0;
  FusionSimBlockOrder blockOrder = FusionSimBlockOrderForward;
  FusionSimEpilogues epilogues = FusionSimEpiloguesRun;
  FusionSimJacobi jacobi = FusionSimJacobiConverge;
  /// Called during a launch, with the blocks that are done and their total.
  std::function<void(uint64_t, uint64_t)> onProgress;
  /// Empty means the one that came with this code.
  std::string library;
};
/// A new simulated GPU.
Result<DevicePtr> openSimulator(SimulatorOptions options = {});

} // namespace fusion

#endif // FUSION_RUNTIME_DEVICE_H
