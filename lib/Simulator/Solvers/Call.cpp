#include "Solvers/Call.h"

using namespace fusion::sim;
using namespace fusion::sim::solvers;

void Call::check(const Layout &layout) {
  require(layout.rows >= 0 && layout.columns >= 0, "{} is {} by {}",
          layout.name, layout.rows, layout.columns);
  require(layout.ld >= std::max(1, layout.rows),
          "{} has {} rows, but a leading dimension of {}", layout.name,
          layout.rows, layout.ld);
}

void Call::checkBatch(int count) {
  // A batched eigensolver has been reported to fail at 40,000.
  constexpr int limit = 32768;
  require(count > 0 && count <= limit,
          "the batch has {} matrices, but needs 1 to {}", count, limit);
}

char Call::getTriangle(cublasFillMode_t mode) {
  require(mode == CUBLAS_FILL_MODE_LOWER || mode == CUBLAS_FILL_MODE_UPPER,
          "the fill mode must be lower or upper");
  return mode == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U';
}

std::byte *Call::claimBytes(Access access, CUdeviceptr address, uint64_t size,
                            uint64_t alignment) {
  require(address % alignment == 0, "{:#x} is not aligned to {} bytes", address,
          alignment);
  if (error || size == 0)
    return nullptr;
  claimed.push_back({address, address + size, access != Read});
  std::span<const std::byte> read;
  std::span<std::byte> written;
  if (access != Write)
    note(memory.read(address, size, read));
  if (access != Read && !error)
    note(memory.write(address, size, written));
  if (error)
    return nullptr;
  return access == Read ? const_cast<std::byte *>(read.data()) : written.data();
}

MaybeError Call::finish() {
  std::ranges::sort(claimed, {}, &Range::begin);
  CUdeviceptr endOfAny = 0, endOfWritten = 0;
  for (const Range &range : claimed) {
    require(range.begin >= (range.isWritten ? endOfAny : endOfWritten),
            "what the call writes overlaps another of its buffers at {:#x}",
            range.begin);
    endOfAny = std::max(endOfAny, range.end);
    if (range.isWritten)
      endOfWritten = std::max(endOfWritten, range.end);
  }
  return error;
}

CUresult solvers::enterCall(MaybeError (*read)(void *, Binding &), void *handle,
                            const std::function<void(Call &)> &body) {
  return enterContext([&](Device &device, Context &context) {
    Binding binding;
    if (MaybeError error = read(handle, binding))
      return error;
    if (binding.device != &device)
      return MaybeError(makeError(CUDA_ERROR_INVALID_VALUE,
                                  "the handle is another device's"));
    Work work = [binding, body](Context &context) {
      Call call(context.memory);
      call.claim(Call::Write, binding.workspace, binding.workspaceBytes);
      call.spoil(binding.workspace, binding.workspaceBytes);
      context.counters = {};
      body(call);
      return call.finish();
    };
    // Only cuBLAS, with a workspace of the caller's, is known to be capturable.
    if (binding.workspace && isCapturing(context, binding.stream))
      return submit(context, binding.stream, std::move(work));
    MaybeError error = checkStream(context, binding.stream);
    return error ? error : work(context);
  });
}
