// Entry points for modules and launches.

#include "Driver/Entry.h"

using namespace fusion::sim;

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
  return enterContext([&](Device &device, Context &context) -> MaybeError {
    if (!handle || !image)
      return makeNullError(handle ? "the image" : "the module pointer");
    std::string_view text = static_cast<const char *>(image);
    if (text.starts_with("\177ELF"))
      return makeError(CUDA_ERROR_NO_BINARY_FOR_GPU,
                       "the simulator runs PTX, not a cubin");
    std::list<Module> loaded;
    Module &module = loaded.emplace_back(context.memory);
    if (MaybeError error = module.load(text, device.architecture.number))
      return error;
    context.modules.splice(context.modules.end(), loaded);
    for (const auto &[name, kernel] : module.kernels)
      context.dynamicSharedLimits[&kernel] =
          defaultSharedBytes - kernel.staticSharedBytes;
    return setOutput(handle, reinterpret_cast<CUmodule>(&module));
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    auto module = findHandle(context.modules, handle);
    if (module == context.modules.end())
      return makeHandleError("module");
    for (const auto &[name, kernel] : module->kernels)
      context.dynamicSharedLimits.erase(&kernel);
    context.modules.erase(module);
    return std::nullopt;
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle,
                             const char *name) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    auto module = findHandle(context.modules, handle);
    if (module == context.modules.end())
      return makeHandleError("module");
    if (!name)
      return makeNullError("the name");
    auto kernel = module->kernels.find(name);
    if (kernel == module->kernels.end())
      return makeError(CUDA_ERROR_NOT_FOUND, "the module has no kernel '{}'",
                       name);
    return setOutput(function, reinterpret_cast<CUfunction>(&kernel->second));
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  return enterContext([&](Device &device, Context &context) -> MaybeError {
    const auto *kernel = reinterpret_cast<const Kernel *>(function);
    if (!context.dynamicSharedLimits.contains(kernel))
      return makeHandleError("function");
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
      return makeError(CUDA_ERROR_INVALID_VALUE,
                       "function attribute {} is not simulated",
                       static_cast<int>(attribute));
    int limit =
        device.architecture.getOptInSharedBytes() - kernel->staticSharedBytes;
    if (value < 0 || value > limit)
      return makeError(
          CUDA_ERROR_INVALID_VALUE,
          "'{}' can have up to {} bytes of dynamic shared memory, not {}",
          kernel->function->name, limit, value);
    context.dynamicSharedLimits[kernel] = value;
    return std::nullopt;
  });
}

static MaybeError copyArguments(Launch &launch, void **arguments) {
  for (const Variable &parameter : launch.kernel->function->parameters) {
    const auto *bytes =
        static_cast<const std::byte *>(arguments ? *arguments++ : nullptr);
    if (!bytes)
      return makeNullError(
          fmt::format("the argument for '{}'", parameter.name));
    launch.arguments.emplace_back(bytes, bytes + parameter.size);
  }
  return std::nullopt;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **arguments, void **extra) {
  return enterContext([&](Device &device, Context &context) -> MaybeError {
    Launch launch{reinterpret_cast<const Kernel *>(function),
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  sharedBytes};
    auto limit = context.dynamicSharedLimits.find(launch.kernel);
    if (limit == context.dynamicSharedLimits.end())
      return makeHandleError("function");
    if (extra)
      return makeError(CUDA_ERROR_NOT_SUPPORTED,
                       "arguments in `extra` are not simulated");

    if (MaybeError error = checkLaunch(launch, limit->second))
      return error;
    if (MaybeError error = copyArguments(launch, arguments))
      return error;
    return submit(context, stream,
                  [&device, launch](Context &context) -> MaybeError {
                    if (!context.dynamicSharedLimits.contains(launch.kernel))
                      return makeHandleError("graph's function");
                    return runLaunch(launch, context.memory, device.options,
                                     context.counters);
                  });
  });
}

CUresult fusionSimGetCounters(FusionSimCounters *counters) {
  return enterContext([&](Device &, Context &context) {
    return setOutput(counters, context.counters.total);
  });
}

CUresult fusionSimGetSectors(unsigned argument, FusionSimSectors *sectors) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    if (argument >= context.counters.sectors.size())
      return makeError(CUDA_ERROR_INVALID_VALUE,
                       "the last launch has no argument {}", argument);
    return setOutput(sectors, context.counters.sectors[argument]);
  });
}
