// A CUDA device, real or simulated, and its memory.

#ifndef FUSION_RUNTIME_CUDA_DEVICE_H
#define FUSION_RUNTIME_CUDA_DEVICE_H

#include "fusion/Simulator/Simulator.h"
#include "fusion/Support/Result.h"

#include <cuda.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace fusion::cuda {

struct Context;

struct SimulatorOptions {
  int architecture = 90;
  /// 0 selects the architecture's usual count.
  int smCount = 0;
  FusionSimBlockOrder blockOrder = FusionSimBlockOrderForward;
  /// Called during a launch, with the blocks that are done and their total.
  std::function<void(uint64_t, uint64_t)> onProgress;
  FusionSimEpilogues epilogues = FusionSimEpiloguesRun;
};

/// Memory that is freed with its last copy.
class DeviceMemory {
public:
  /// Null if the size is zero.
  CUdeviceptr getAddress() const { return address; }

private:
  friend class Device;
  CUdeviceptr address = 0;
  std::shared_ptr<const void> owner;
};

/// A handle: copies are the same device, and any thread may use them.
class Device {
public:
  static constexpr const char *systemDriver = "libcuda.so.1";

  /// One of the GPUs that `CUDA_VISIBLE_DEVICES` leaves.
  static Result<Device> openGpu(int ordinal = 0) {
    return openGpu(systemDriver, ordinal);
  }
  /// A `context` is the caller's, and takes the primary one's place.
  static Result<Device> openGpu(const std::string &driver, int ordinal = 0,
                                CUcontext context = nullptr);
  /// A new simulated GPU. An empty `library` means the one that came with
  /// this code.
  static Result<Device> openSimulator(SimulatorOptions options,
                                      const std::string &library = {});

  const std::string &getName() const { return name; }
  /// The compute capability, as in 90 for sm_90.
  int getArchitecture() const { return architecture; }
  int getSmCount() const { return smCount; }
  bool isSimulator() const;
  const std::shared_ptr<const Context> &getContext() const { return context; }

  Result<DeviceMemory> allocate(uint64_t bytes) const;
  /// A copy of `bytes`, which is ready for any stream when this returns.
  Result<DeviceMemory> upload(std::span<const std::byte> bytes) const;
  Status upload(CUdeviceptr destination,
                std::span<const std::byte> bytes) const;
  Status download(CUdeviceptr source, std::span<std::byte> bytes) const;
  /// Waits for `stream`, and reports a failure of the work on it.
  Status synchronize(CUstream stream) const;

  /// What the simulator counted in the last launch.
  Result<FusionSimCounters> getCounters() const;
  /// Its sectors, for each of that launch's first `count` arguments.
  Result<std::vector<FusionSimSectors>> getSectors(size_t count) const;

private:
  Device() = default;
  static Result<Device> open(std::shared_ptr<Context> context);

  std::shared_ptr<const Context> context;
  std::string name;
  int architecture = 0;
  int smCount = 0;
};

} // namespace fusion::cuda

#endif // FUSION_RUNTIME_CUDA_DEVICE_H
