#include "Handles.h"
#include "StackArena.h"

#include "fusion/Runtime/CUDA/Executable.h"
#include "fusion/Runtime/CUDA/StridedCopier.h"

#include <bit>

using namespace fusion;
using namespace fusion::capi;

namespace {
struct CudaExecutable : FusionExecutable {
  CudaExecutable(cuda::Executable loaded, cuda::StridedCopier copier)
      : loaded(std::move(loaded)), copier(std::move(copier)) {}

  const Plan &getPlan() const override { return loaded.getPlan(); }
  uint64_t getAlignment(ElementType) const override { return 16; }
  Status copy(const StridedView &view, CopyDirection direction, uint64_t dense,
              void *stream) const override {
    return copier.enqueue(view, direction, dense,
                          static_cast<CUstream>(stream));
  }
  Status run(std::span<const uint64_t> tensors, uint64_t workspace,
             void *stream) const override {
    StackArena arena;
    auto pointers = arena.reserve<CUdeviceptr>(tensors.size());
    pointers.assign(tensors.begin(), tensors.end());
    size_t arguments = getPlan().arguments.size();
    return loaded.enqueue({std::span(pointers).first(arguments),
                           std::span(pointers).subspan(arguments), workspace},
                          static_cast<CUstream>(stream));
  }

  cuda::Executable loaded;
  cuda::StridedCopier copier;
};

struct CudaDevice : FusionDevice {
  CudaDevice(cuda::Device device, cuda::StridedCopier copier)
      : device(std::move(device)), copier(std::move(copier)) {}

  Result<Allocation> allocate(size_t bytes) const override {
    Result<cuda::DeviceMemory> memory = device.allocate(bytes);
    FUSION_TRY(memory);
    return Allocation(std::make_shared<cuda::DeviceMemory>(*memory),
                      std::bit_cast<void *>(memory->getAddress()));
  }
  Status upload(void *destination,
                std::span<const std::byte> bytes) const override {
    return device.upload(std::bit_cast<CUdeviceptr>(destination), bytes);
  }
  Status download(const void *source,
                  std::span<std::byte> bytes) const override {
    return device.download(std::bit_cast<CUdeviceptr>(source), bytes);
  }
  Status synchronize(void *stream) const override {
    return device.synchronize(static_cast<CUstream>(stream));
  }

  Result<std::unique_ptr<FusionExecutable>>
  prepare(const FusionProgram &program) const override {
    Result<const Plan *> plan = program.package.selectPlan(architecture);
    FUSION_TRY(plan);
    Result<cuda::Executable> loaded = cuda::Executable::load(device, **plan);
    FUSION_TRY(loaded);
    return std::make_unique<CudaExecutable>(std::move(*loaded), copier);
  }

  cuda::Device device;
  cuda::StridedCopier copier;
};
} // namespace

static Result<cuda::Device> open(const FusionDeviceOptions &options) {
  if (options.kind == FusionDeviceCuda)
    return cuda::Device::openGpu(cuda::Device::systemDriver, options.ordinal,
                                 static_cast<CUcontext>(options.context));
  cuda::SimulatorOptions simulated;
  if (options.architecture != 0)
    simulated.architecture = options.architecture;
  return cuda::Device::openSimulator(simulated);
}

Result<std::unique_ptr<FusionDevice>>
capi::openCuda(const FusionDeviceOptions &options) {
  Result<cuda::Device> opened = open(options);
  FUSION_TRY(opened);
  // Loading a module during a call would break a stream's capture.
  Result<cuda::StridedCopier> copier = cuda::StridedCopier::load(*opened);
  FUSION_TRY(copier);
  auto device = std::make_unique<CudaDevice>(*opened, *copier);
  device->location = {kDLCUDA, options.ordinal};
  device->architecture = opened->getArchitecture();
  device->smCount = opened->getSmCount();
  return device;
}
