// A GPU, or the simulator, which has the same driver API.

#include "CudaExecutable.h"
#include "StridedCopier.h"

#include "fusion/Runtime/CUDA/Toolkit.h"
#include "fusion/Support/Memory.h"

#include <algorithm>

using namespace fusion;
using namespace fusion::cuda;

namespace {
class CudaDevice : public Device {
public:
  static Result<DevicePtr> open(const std::shared_ptr<Context> &context,
                                Kind kind, int ordinal);

  Result<ExecutablePtr> load(Plan plan) const override {
    return loadExecutable(shared_from_this(), context, std::move(plan));
  }

  Result<DeviceMemory> allocate(uint64_t bytes) const override;
  Status upload(uint64_t destination,
                std::span<const std::byte> bytes) const override;
  Status download(uint64_t source, std::span<std::byte> bytes) const override;
  Status synchronize(Stream stream) const override;

  uint64_t getAlignment(ElementType) const override { return 16; }
  Status copy(const StridedView &view, CopyDirection direction, uint64_t dense,
              Stream stream) const override {
    return copier->enqueue(view, direction, dense,
                           static_cast<CUstream>(stream));
  }

  Result<double>
  measureMedianMs(const std::function<Status(size_t)> &call) const override;
  Result<StepCounts> getCounts(size_t buffers) const override;

private:
  Status queryProperties();

  std::shared_ptr<const Context> context;
  /// Absent on a GPU that is too old for any Plan.
  std::optional<StridedCopier> copier;
};
} // namespace

//===----------------------------------------------------------------------===//
// Opening
//===----------------------------------------------------------------------===//

Status CudaDevice::queryProperties() {
  const Driver &driver = *context->driver;
  std::array<char, 256> name{};
  FUSION_TRY(
      driver.cuDeviceGetName(name.data(), name.size() - 1, context->device));
  properties.name = name.data();
  int major = 0, minor = 0;
  for (auto [value, attribute] :
       {std::pair(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&properties.smCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT}})
    FUSION_TRY(driver.cuDeviceGetAttribute(value, attribute, context->device));
  properties.architecture = major * 10 + minor;
  if (driver.isSimulator())
    return {};
  return driver.cuDeviceGetAttribute(&properties.cacheBytes,
                                     CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
                                     context->device);
}

Result<DevicePtr> CudaDevice::open(const std::shared_ptr<Context> &context,
                                   Kind kind, int ordinal) {
  auto device = std::make_shared<CudaDevice>();
  device->context = context;
  device->properties = {.kind = kind, .ordinal = ordinal};
  FUSION_TRY(device->queryProperties());
  if (!context->handle) {
    FUSION_TRY(context->driver->cuDevicePrimaryCtxRetain(&context->handle,
                                                         context->device));
    context->isRetained = true;
  }
  if (device->properties.architecture < firstArchitecture)
    return device;
  // Loading a module during a call would break a stream's capture.
  Result<StridedCopier> copier =
      StridedCopier::load(context, device->properties.smCount);
  FUSION_TRY(copier);
  device->copier = std::move(*copier);
  return device;
}

Result<DevicePtr> fusion::openGpu(const GpuOptions &options) {
  Result<std::unique_ptr<Driver>> opened = Driver::open(options.driver);
  if (!opened)
    return makeError("no CUDA GPU is available: {}", opened.error().message);
  auto context = std::make_shared<Context>();
  context->driver = std::move(*opened);
  FUSION_TRY(
      checkDriver(context->driver->getVersion(), firstDriverVersion, "Fusion"));
  FUSION_TRY(context->driver->cuDeviceGet(&context->device, options.ordinal));
  context->handle = options.context;
  if (options.context)
    FUSION_TRY(context->enter([&](const Driver &entered) -> Status {
      CUdevice owner = 0;
      FUSION_TRY(entered.cuCtxGetDevice(&owner));
      if (owner != context->device)
        return makeError("the context is not on GPU {}", options.ordinal);
      return {};
    }));
  return CudaDevice::open(context, Device::Kind::Cuda, options.ordinal);
}

bool fusion::isGpuPresent() {
  Result<std::unique_ptr<Driver>> driver = Driver::open(GpuOptions().driver);
  CUdevice first = 0;
  return driver && (*driver)->cuDeviceGet(&first, 0);
}

Result<DevicePtr> fusion::openSimulator(SimulatorOptions options) {
  Result<std::unique_ptr<Driver>> opened = Driver::open(
      options.library.empty() ? getOwnFolder() + "/libFusionSimulator.so"
                              : options.library);
  if (!opened)
    return makeError("cannot load the simulator: {}", opened.error().message);
  auto context = std::make_shared<Context>();
  context->driver = std::move(*opened);
  context->onProgress = std::move(options.onProgress);

  auto forwardProgress = [](void *user, uint64_t done, uint64_t blocks) {
    if (const auto &onProgress = static_cast<Context *>(user)->onProgress)
      onProgress(done, blocks);
  };
  FusionSimOptions raw{options.architecture, options.smCount,
                       options.blockOrder,   forwardProgress,
                       context.get(),        options.epilogues,
                       options.jacobi};
  FUSION_TRY(context->driver->fusionSimCreateDevice(&raw, &context->device));
  context->ownsDevice = true;
  return CudaDevice::open(context, Device::Kind::Simulator, /*ordinal=*/0);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Result<DeviceMemory> CudaDevice::allocate(uint64_t bytes) const {
  // The driver refuses a size of zero.
  if (bytes == 0)
    return DeviceMemory();
  CUdeviceptr address = 0;
  Status status = context->enter(
      [&](const Driver &driver) { return driver.cuMemAlloc(&address, bytes); });
  if (!status)
    return makeError("cannot allocate {} on {}: {}", formatBytes(bytes),
                     properties.name, status.error().message);
  return DeviceMemory(std::make_shared<Owned<CUdeviceptr, &Driver::cuMemFree>>(
                          context, address),
                      std::bit_cast<void *>(address));
}

Status CudaDevice::upload(uint64_t destination,
                          std::span<const std::byte> bytes) const {
  if (bytes.empty())
    return {};
  FUSION_TRY(context->enter([&](const Driver &driver) {
    return driver.cuMemcpyHtoD(destination, bytes.data(), bytes.size());
  }));
  // A copy from pageable memory may return before it has reached the device.
  return synchronize(nullptr);
}

Status CudaDevice::download(uint64_t source, std::span<std::byte> bytes) const {
  if (bytes.empty())
    return {};
  return context->enter([&](const Driver &driver) {
    return driver.cuMemcpyDtoH(bytes.data(), source, bytes.size());
  });
}

Status CudaDevice::synchronize(Stream stream) const {
  return context->enter([&](const Driver &driver) {
    return driver.cuStreamSynchronize(static_cast<CUstream>(stream));
  });
}

//===----------------------------------------------------------------------===//
// Measuring
//===----------------------------------------------------------------------===//

Result<double>
CudaDevice::measureMedianMs(const std::function<Status(size_t)> &call) const {
  constexpr size_t warmUpCalls = 10, timedCalls = 101;
  std::vector<float> times(timedCalls);
  FUSION_TRY(context->enter([&](const Driver &driver) -> Status {
    std::vector<Owned<CUevent, &Driver::cuEventDestroy>> events;
    while (events.size() <= timedCalls) {
      CUevent event = nullptr;
      FUSION_TRY(driver.cuEventCreate(&event, CU_EVENT_DEFAULT));
      events.emplace_back(context, event);
    }
    // An event follows each call, and nothing waits in between, so that the GPU
    // has work queued while the host enqueues more.
    for (size_t count = 1; count <= warmUpCalls + timedCalls; ++count) {
      FUSION_TRY(call(count));
      if (count >= warmUpCalls)
        FUSION_TRY(
            driver.cuEventRecord(events[count - warmUpCalls].get(), nullptr));
    }
    FUSION_TRY(driver.cuStreamSynchronize(nullptr));
    for (size_t i = 0; i < timedCalls; ++i)
      FUSION_TRY(driver.cuEventElapsedTime(&times[i], events[i].get(),
                                           events[i + 1].get()));
    return {};
  }));
  std::ranges::sort(times);
  return times[timedCalls / 2];
}

Result<StepCounts> CudaDevice::getCounts(size_t buffers) const {
  StepCounts counts{.sectors = std::vector<FusionSimSectors>(buffers)};
  FUSION_TRY(context->enter([&](const Driver &driver) -> Status {
    for (size_t index = 0; index < buffers; ++index)
      FUSION_TRY(driver.fusionSimGetSectors(index, &counts.sectors[index]));
    return driver.fusionSimGetCounters(&counts.total);
  }));
  return counts;
}
