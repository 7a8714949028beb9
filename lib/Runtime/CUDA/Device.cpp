#include "fusion/Runtime/CUDA/Device.h"

#include "Driver.h"

#include "fusion/Support/Memory.h"

#include <array>

using namespace fusion;
using namespace fusion::cuda;

Result<Device> Device::open(std::shared_ptr<Context> context) {
  const Driver &driver = *context->driver;
  Device device;
  std::array<char, 256> name{};
  FUSION_TRY(
      driver.cuDeviceGetName(name.data(), name.size() - 1, context->device));
  device.name = name.data();

  int major = 0, minor = 0;
  for (auto [value, attribute] :
       {std::pair(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        std::pair(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        std::pair(&device.smCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)})
    FUSION_TRY(driver.cuDeviceGetAttribute(value, attribute, context->device));
  device.architecture = major * 10 + minor;

  if (!context->handle) {
    FUSION_TRY(
        driver.cuDevicePrimaryCtxRetain(&context->handle, context->device));
    context->isRetained = true;
  }
  device.context = std::move(context);
  return device;
}

Result<Device> Device::openGpu(const std::string &driver, int ordinal,
                               CUcontext callers) {
  Result<std::unique_ptr<Driver>> opened = Driver::open(driver);
  if (!opened)
    return makeError("no CUDA GPU is available: {}", opened.error().message);
  auto context = std::make_shared<Context>();
  context->driver = std::move(*opened);
  FUSION_TRY(context->driver->cuDeviceGet(&context->device, ordinal));
  context->handle = callers;
  if (callers)
    FUSION_TRY(context->enter([&](const Driver &entered) -> Status {
      CUdevice owner = 0;
      FUSION_TRY(entered.cuCtxGetDevice(&owner));
      if (owner != context->device)
        return makeError("the context is not on GPU {}", ordinal);
      return {};
    }));
  return open(std::move(context));
}

Result<Device> Device::openSimulator(SimulatorOptions options,
                                     const std::string &library) {
  Result<std::unique_ptr<Driver>> opened = Driver::open(
      library.empty() ? getBundledLibraryFolder() + "/libFusionSimulator.so"
                      : library);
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
                       context.get(),        options.epilogues};
  FUSION_TRY(context->driver->fusionSimCreateDevice(&raw, &context->device));
  context->ownsDevice = true;
  return open(std::move(context));
}

bool Device::isSimulator() const { return context->driver->isSimulator(); }

Result<DeviceMemory> Device::allocate(uint64_t bytes) const {
  DeviceMemory memory;
  // The driver refuses a size of zero.
  if (bytes == 0)
    return memory;
  Status status = context->enter([&](const Driver &driver) {
    return driver.cuMemAlloc(&memory.address, bytes);
  });
  if (!status)
    return makeError("cannot allocate {} on {}: {}", formatBytes(bytes), name,
                     status.error().message);
  memory.owner = std::make_shared<Owned<CUdeviceptr, &Driver::cuMemFree>>(
      context, memory.address);
  return memory;
}

Result<DeviceMemory> Device::upload(std::span<const std::byte> bytes) const {
  Result<DeviceMemory> memory = allocate(bytes.size());
  FUSION_TRY(memory);
  FUSION_TRY(upload(memory->address, bytes));
  return memory;
}

Status Device::upload(CUdeviceptr destination,
                      std::span<const std::byte> bytes) const {
  if (bytes.empty())
    return {};
  FUSION_TRY(context->enter([&](const Driver &driver) {
    return driver.cuMemcpyHtoD(destination, bytes.data(), bytes.size());
  }));
  // A copy from pageable memory may return before it has reached the device.
  return synchronize(nullptr);
}

Status Device::download(CUdeviceptr source, std::span<std::byte> bytes) const {
  if (bytes.empty())
    return {};
  return context->enter([&](const Driver &driver) {
    return driver.cuMemcpyDtoH(bytes.data(), source, bytes.size());
  });
}

Status Device::synchronize(CUstream stream) const {
  return context->enter(
      [&](const Driver &driver) { return driver.cuStreamSynchronize(stream); });
}

Result<FusionSimCounters> Device::getCounters() const {
  FusionSimCounters counters{};
  FUSION_TRY(context->enter([&](const Driver &driver) {
    return driver.fusionSimGetCounters(&counters);
  }));
  return counters;
}

Result<std::vector<FusionSimSectors>> Device::getSectors(size_t count) const {
  std::vector<FusionSimSectors> sectors(count);
  FUSION_TRY(context->enter([&](const Driver &driver) -> Status {
    for (size_t index = 0; index < count; ++index)
      FUSION_TRY(driver.fusionSimGetSectors(index, &sectors[index]));
    return {};
  }));
  return sectors;
}
