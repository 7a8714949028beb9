#include "fusion/Runtime/CUDA/Executable.h"

#include "Driver.h"
#include "Libraries.h"

#include <array>

using namespace fusion;
using namespace fusion::cuda;

/// A kernel's parameters may take 32764 bytes, and each of ours takes 8.
static constexpr size_t maxParameters = 4095;

Status Executable::loadKernel(const Driver &driver, const KernelImage &image) {
  CUmodule module = nullptr;
  CUresult code = CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (!image.cubin.empty())
    code = driver.cuModuleLoadData.tryCall(&module, image.cubin.data());
  // A cubin serves one generation of GPUs, and PTX all later ones too.
  if (code == CUDA_ERROR_NO_BINARY_FOR_GPU)
    code = driver.cuModuleLoadData.tryCall(&module, image.ptx.c_str());
  if (Status status = driver.cuModuleLoadData.check(code); !status)
    return makeError("cannot load kernel {}: {}", image.entry,
                     status.error().message);

  Kernel &kernel = kernels.emplace_back();
  kernel.module = std::make_shared<Owned<CUmodule, &Driver::cuModuleUnload>>(
      device.getContext(), module);
  FUSION_TRY(driver.cuModuleGetFunction(&kernel.function, module,
                                        image.entry.c_str()));
  if (image.dynamicSharedBytes == 0)
    return {};
  return driver.cuFuncSetAttribute(
      kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
      image.dynamicSharedBytes);
}

Status Executable::loadStep(Libraries &libraries, Step step) {
  size_t parameters = step.reads.size() + step.writes.size();
  if (auto *launch = std::get_if<KernelLaunch>(&step.action))
    parameters += launch->scalars.size();
  if (parameters > maxParameters)
    return makeError("step {} ({}) has {} parameters, but the limit is {}",
                     plan.steps.size(), step.name, parameters, maxParameters);

  std::shared_ptr<const PreparedCall> prepared;
  if (auto *call = std::get_if<LibraryCall>(&step.action)) {
    auto fail = [&](std::string_view cause) {
      return makeError("step {} ({}): {}", plan.steps.size(), step.name, cause);
    };
    Preparation preparation =
        libraries.prepare(call->problem, plan.buffers[call->scratch].bytes);
    if (!preparation)
      return fail(preparation.error().message);
    prepared = *preparation;
    if (!prepared && call->fallback.empty())
      return fail("the library has no algorithm for it on " + device.getName());
    if (!prepared) {
      for (Step &substitute : call->fallback)
        FUSION_TRY(loadStep(libraries, std::move(substitute)));
      return {};
    }
    uint64_t &scratchBytes = plan.buffers[call->scratch].bytes;
    scratchBytes = std::max(scratchBytes, prepared->getScratchBytes());
  }
  plan.steps.push_back(std::move(step));
  calls.push_back(std::move(prepared));
  return {};
}

Result<Executable> Executable::load(Device device, Plan plan) {
  if (!plan.cpuFeatures.empty())
    return Error{"the program is compiled for a CPU, not for a GPU"};
  if (plan.architecture > device.getArchitecture())
    return makeError("the program is compiled for sm_{}, but {} is sm_{}",
                     plan.architecture, device.getName(),
                     device.getArchitecture());
  Executable loaded(std::move(device), std::move(plan));
  FUSION_TRY(
      loaded.device.getContext()->enter([&](const Driver &driver) -> Status {
        for (const KernelImage &image : loaded.plan.kernels)
          FUSION_TRY(loaded.loadKernel(driver, image));
        Libraries libraries(loaded.device.getContext());
        for (Step &step : std::exchange(loaded.plan.steps, {}))
          FUSION_TRY(loaded.loadStep(libraries, std::move(step)));
        return {};
      }));
  // The libraries have had their say on scratch memory.
  layOutWorkspace(loaded.plan);
  for (const std::vector<std::byte> &bytes : loaded.plan.constants) {
    Result<DeviceMemory> memory = loaded.device.upload(bytes);
    FUSION_TRY(memory);
    loaded.constants.push_back(*memory);
  }
  loaded.firstWriter.resize(loaded.plan.buffers.size());
  for (size_t index = loaded.plan.steps.size(); index-- > 0;)
    for (BufferId id : loaded.plan.steps[index].writes)
      loaded.firstWriter[id] = index;
  return loaded;
}

CUdeviceptr Executable::getAddress(BufferId id,
                                   const Bindings &bindings) const {
  const Buffer &buffer = plan.buffers[id];
  if (buffer.bytes == 0)
    return 0;
  switch (buffer.kind) {
  case Buffer::Kind::Argument:
    return bindings.arguments[buffer.index];
  case Buffer::Kind::Result:
    return bindings.results[buffer.index];
  case Buffer::Kind::Constant:
    return constants[buffer.index].getAddress();
  case Buffer::Kind::Temporary:
    break;
  }
  return bindings.workspace + buffer.offset;
}

static bool isUsable(CUdeviceptr address, uint64_t bytes, uint64_t alignment) {
  return bytes == 0 || (address != 0 && address % alignment == 0);
}

static Status checkAddresses(std::string_view kind,
                             std::span<const CUdeviceptr> addresses,
                             std::span<const TensorType> types) {
  if (addresses.size() != types.size())
    return makeError("the call has {} {}s, but the program has {}",
                     addresses.size(), kind, types.size());
  for (size_t i = 0; i < types.size(); ++i)
    if (!isUsable(addresses[i], types[i].getByteSize(), 16))
      return makeError(
          "{} {} is at {:#x}, but needs memory aligned to 16 bytes", kind, i,
          addresses[i]);
  return {};
}

// A misaligned access would break the context for the rest of the process.
Status Executable::checkBindings(const Bindings &bindings) const {
  FUSION_TRY(checkAddresses("argument", bindings.arguments, plan.arguments));
  FUSION_TRY(checkAddresses("result", bindings.results, plan.results));
  for (auto [result, argument] : plan.donors)
    if (bindings.results[result] != bindings.arguments[argument])
      return makeError("result {} is at {:#x}, but needs the address of "
                       "argument {}, which is donated to it",
                       result, bindings.results[result], argument);
  if (!isUsable(bindings.workspace, plan.workspaceBytes,
                Plan::workspaceAlignment))
    return makeError("the workspace is at {:#x}, but needs memory aligned to "
                     "{} bytes",
                     bindings.workspace, Plan::workspaceAlignment);
  return {};
}

Status Executable::enqueueAction(const Driver &driver, size_t index,
                                 const KernelLaunch &launch,
                                 const Bindings &bindings,
                                 CUstream stream) const {
  const Step &step = plan.steps[index];
  // The driver refuses an empty grid.
  if (launch.blocks == 0)
    return {};

  std::array<uint64_t, maxParameters> values;
  std::array<void *, maxParameters> parameters;
  size_t count = 0;
  auto append = [&](uint64_t value) {
    values[count] = value;
    parameters[count] = &values[count];
    ++count;
  };
  for (const std::vector<BufferId> *list : {&step.reads, &step.writes})
    for (BufferId id : *list)
      append(getAddress(id, bindings));
  for (int64_t scalar : launch.scalars)
    append(scalar);
  return driver.cuLaunchKernel(kernels[launch.kernel].function, launch.blocks,
                               1, 1, launch.threads, 1, 1,
                               plan.kernels[launch.kernel].dynamicSharedBytes,
                               stream, parameters.data(), /*extra=*/nullptr);
}

Status Executable::enqueueAction(const Driver &, size_t index,
                                 const LibraryCall &call,
                                 const Bindings &bindings,
                                 CUstream stream) const {
  const Step &step = plan.steps[index];
  std::array<CUdeviceptr, maxParameters> addresses;
  size_t count = 0;
  for (const std::vector<BufferId> *list : {&step.reads, &step.writes})
    for (BufferId id : *list)
      addresses[count++] = getAddress(id, bindings);
  return calls[index]->enqueue({addresses.data(), count},
                               getAddress(call.scratch, bindings), stream);
}

Status Executable::enqueueStep(const Driver &driver, size_t index,
                               const Bindings &bindings,
                               CUstream stream) const {
  const Step &step = plan.steps[index];
  // What an earlier temporary left behind must not pass for this one's data.
  if (driver.isSimulator()) {
    for (BufferId id : step.writes) {
      const Buffer &buffer = plan.buffers[id];
      if (buffer.kind == Buffer::Kind::Temporary && buffer.bytes != 0 &&
          firstWriter[id] == index)
        FUSION_TRY(driver.fusionSimMarkUnwritten(getAddress(id, bindings),
                                                 buffer.bytes));
    }
  }
  return std::visit(
      [&](const auto &action) {
        return enqueueAction(driver, index, action, bindings, stream);
      },
      step.action);
}

Status Executable::enqueue(const Bindings &bindings, CUstream stream,
                           const StepObserver &afterStep) const {
  FUSION_TRY(checkBindings(bindings));
  return device.getContext()->enter([&](const Driver &driver) -> Status {
    for (size_t index = 0; index < plan.steps.size(); ++index) {
      Status status = enqueueStep(driver, index, bindings, stream);
      if (status && afterStep)
        status = afterStep(index);
      if (!status)
        return makeError("step {} ({}): {}", index, plan.steps[index].name,
                         status.error().message);
    }
    return {};
  });
}
