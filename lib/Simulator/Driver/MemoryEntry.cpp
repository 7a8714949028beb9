// Entry points for memory.

#include "Driver/Entry.h"

#include <cstring>

using namespace fusion::sim;

/// Runs a copy or a fill, unless it is empty.
static CUresult
transfer(CUstream stream, size_t size,
         const std::function<MaybeError(GlobalMemory &)> &body) {
  return enterContext([&](Device &, Context &context) {
    MaybeError error = checkStream(context, stream);
    return error || size == 0 ? error : body(context.memory);
  });
}

static MaybeError copyToDevice(GlobalMemory &memory, CUdeviceptr to,
                               const void *from, size_t size) {
  if (!from)
    return makeNullError("the source");
  std::span<std::byte> bytes;
  MaybeError error = memory.write(to, size, bytes);
  if (!error)
    std::memmove(bytes.data(), from, size);
  return error;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    if (!address)
      return makeNullError("the address pointer");
    if (size == 0)
      return makeError(CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
    if (MaybeError error = checkNoCapture(context))
      return error;
    Region *region = context.memory.allocate(size);
    if (!region)
      return makeError(CUDA_ERROR_OUT_OF_MEMORY, "cannot allocate {} bytes",
                       size);
    return setOutput(address, region->base);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    if (MaybeError error = checkNoCapture(context))
      return error;
    Region *region = context.memory.findNear(address);
    if (region && region->base == address && region->name.empty())
      context.memory.release(*region);
    else if (address)
      return makeError(CUDA_ERROR_INVALID_VALUE,
                       "no allocation starts at {:#x}", address);
    return std::nullopt;
  });
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  return enterContext([&](Device &device, Context &context) {
    MaybeError error = setOutput(free, context.memory.getFreeBytes());
    return error ? error : setOutput(total, device.getMemoryBytes());
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size,
                           CUstream stream) {
  return transfer(stream, size, [&](GlobalMemory &memory) {
    return copyToDevice(memory, to, from, size);
  });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return transfer(stream, size, [&](GlobalMemory &memory) -> MaybeError {
    if (!to)
      return makeNullError("the destination");
    std::span<const std::byte> bytes;
    MaybeError error = memory.read(from, size, bytes);
    if (!error)
      std::memcpy(to, bytes.data(), size);
    return error;
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return transfer(stream, size, [&](GlobalMemory &memory) {
    std::span<const std::byte> bytes;
    MaybeError error = memory.read(from, size, bytes);
    return error ? error : copyToDevice(memory, to, bytes.data(), size);
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return cuMemcpyHtoDAsync(to, from, size, nullptr);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return cuMemcpyDtoHAsync(to, from, size, nullptr);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return cuMemcpyDtoDAsync(to, from, size, nullptr);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size,
                         CUstream stream) {
  return transfer(stream, size, [&](GlobalMemory &memory) {
    std::span<std::byte> bytes;
    MaybeError error = memory.write(to, size, bytes);
    std::ranges::fill(bytes, std::byte{value});
    return error;
  });
}

CUresult fusionSimMarkUnwritten(CUdeviceptr address, size_t size) {
  return enterContext([&](Device &, Context &context) {
    return size ? context.memory.markUnwritten(address, size) : std::nullopt;
  });
}
