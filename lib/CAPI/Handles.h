// What the C API's handles point to.

#ifndef FUSION_LIB_CAPI_HANDLES_H
#define FUSION_LIB_CAPI_HANDLES_H

#include "fusion-c/Runtime.h"
#include "fusion/Runtime/CPU/Executable.h"
#include "fusion/Runtime/Package.h"
#include "fusion/Runtime/StridedView.h"

#include <mutex>

struct FusionProgram {
  fusion::Package package;
  /// For a CPU, the kernels of the only Plan. The compiler links them, so that
  /// the runtime needs no LLVM.
  fusion::cpu::Code hostCode;

  /// Any of the Plans, for what they have in common.
  const fusion::Plan &getSignature() const { return package.plans.front(); }
};

/// What differs between devices in running a call.
struct FusionExecutable {
  virtual ~FusionExecutable() = default;

  virtual const fusion::Plan &getPlan() const = 0;
  /// What the kernels need of a dense tensor's address.
  virtual uint64_t getAlignment(fusion::ElementType type) const = 0;
  virtual fusion::Status copy(const fusion::StridedView &view,
                              fusion::CopyDirection direction, uint64_t dense,
                              void *stream) const = 0;
  /// `tensors` has the arguments' addresses, then the results'.
  virtual fusion::Status run(std::span<const uint64_t> tensors,
                             uint64_t workspace, void *stream) const = 0;

  DLDevice location{kDLCPU, 0};
  std::vector<std::string> argumentNames;
};

struct FusionDevice {
  /// Frees its memory with its last copy.
  using Allocation = std::shared_ptr<void>;

  virtual ~FusionDevice() = default;

  virtual fusion::Result<Allocation> allocate(size_t bytes) const = 0;
  virtual fusion::Status upload(void *destination,
                                std::span<const std::byte> bytes) const = 0;
  virtual fusion::Status download(const void *source,
                                  std::span<std::byte> bytes) const = 0;
  virtual fusion::Status synchronize(void *stream) const = 0;
  virtual fusion::Result<std::unique_ptr<FusionExecutable>>
  prepare(const FusionProgram &program) const = 0;

  DLDevice location{kDLCPU, 0};
  /// Both are 0 for the CPU.
  int architecture = 0, smCount = 0;

  std::mutex mutex;
  std::map<void *, Allocation> allocations;
};

namespace fusion::capi {

Result<std::unique_ptr<FusionDevice>>
openCpu(const FusionDeviceOptions &options);
/// Opens a GPU or the simulator.
Result<std::unique_ptr<FusionDevice>>
openCuda(const FusionDeviceOptions &options);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_HANDLES_H
