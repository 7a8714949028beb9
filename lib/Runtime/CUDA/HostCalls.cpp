// Running and timing an Executable on tensors in host memory.

#include "Driver.h"

#include "fusion/Runtime/CUDA/Executable.h"

#include <algorithm>

using namespace fusion;
using namespace fusion::cuda;

namespace {
/// The device memory for one call, with the arguments in it.
struct Frame {
  std::vector<DeviceMemory> memory;
  std::vector<CUdeviceptr> arguments;
  std::vector<CUdeviceptr> results;
  DeviceMemory workspace;

  Bindings getBindings() const {
    return {arguments, results, workspace.getAddress()};
  }
};

using Event = Owned<CUevent, &Driver::cuEventDestroy>;
} // namespace

static Result<Frame> createFrame(const Device &device, const Plan &plan,
                                 std::span<const Tensor> arguments) {
  FUSION_TRY(checkArguments(plan, arguments));
  Frame frame;
  auto keep = [&](Result<DeviceMemory> memory,
                  std::vector<CUdeviceptr> &addresses) -> Status {
    FUSION_TRY(memory);
    addresses.push_back(memory->getAddress());
    frame.memory.push_back(std::move(*memory));
    return {};
  };
  for (const Tensor &argument : arguments)
    FUSION_TRY(keep(device.upload(argument.getBytes()), frame.arguments));
  for (const TensorType &type : plan.results) {
    if (auto donor = plan.donors.find(frame.results.size());
        donor != plan.donors.end())
      frame.results.push_back(frame.arguments[donor->second]);
    else
      FUSION_TRY(keep(device.allocate(type.getByteSize()), frame.results));
  }
  Result<DeviceMemory> workspace = device.allocate(plan.workspaceBytes);
  FUSION_TRY(workspace);
  frame.workspace = *workspace;
  return frame;
}

static Result<std::vector<Tensor>>
downloadResults(const Device &device, const Plan &plan, const Frame &frame) {
  std::vector<Tensor> results;
  for (size_t i = 0; i < plan.results.size(); ++i) {
    Result<Tensor> result = Tensor::create(plan.results[i]);
    FUSION_TRY(result);
    if (Status status = device.download(frame.results[i], result->getBytes());
        !status)
      return makeError("result {}: {}", i, status.error().message);
    results.push_back(std::move(*result));
  }
  return results;
}

Result<std::vector<Tensor>>
Executable::run(std::span<const Tensor> arguments,
                const StepObserver &afterStep) const {
  Result<Frame> frame = createFrame(device, plan, arguments);
  FUSION_TRY(frame);
  // A fault shows only at a wait. Waiting after each step tells whose it is.
  FUSION_TRY(enqueue(frame->getBindings(), nullptr, [&](size_t index) {
    Status status = device.synchronize(nullptr);
    return status && afterStep ? afterStep(index) : status;
  }));
  return downloadResults(device, plan, *frame);
}

Result<std::vector<Tensor>>
Executable::runAsGraph(std::span<const Tensor> arguments) const {
  Result<Frame> frame = createFrame(device, plan, arguments);
  FUSION_TRY(frame);
  Result<Graph> graph = capture(frame->getBindings());
  FUSION_TRY(graph);
  FUSION_TRY(graph->enqueue(nullptr));
  FUSION_TRY(device.synchronize(nullptr));
  return downloadResults(device, plan, *frame);
}

/// Enough frames that one has left the L2 cache when its turn comes again.
static Result<std::vector<Frame>>
createRotation(const Device &device, const Plan &plan,
               std::span<const Tensor> arguments) {
  constexpr size_t maxFrames = 64;
  const Context &context = *device.getContext();
  int cacheBytes = 0;
  FUSION_TRY(context.driver->cuDeviceGetAttribute(
      &cacheBytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, context.device));
  uint64_t frameBytes = 0;
  for (const Buffer &buffer : plan.buffers)
    if (buffer.kind == Buffer::Kind::Argument ||
        buffer.kind == Buffer::Kind::Result)
      frameBytes += buffer.bytes;

  std::vector<Frame> frames;
  do {
    Result<Frame> frame = createFrame(device, plan, arguments);
    FUSION_TRY(frame);
    frames.push_back(std::move(*frame));
  } while (frames.size() < maxFrames &&
           frames.size() * frameBytes < uint64_t{3} * cacheBytes);
  return frames;
}

Result<double> Executable::measureMedianMs(std::span<const Tensor> arguments,
                                           Submission submission) const {
  constexpr size_t warmUpCalls = 10, timedCalls = 101;
  if (device.isSimulator())
    return makeError("timing needs a GPU; the simulator measures no time");
  Result<std::vector<Frame>> frames = createRotation(device, plan, arguments);
  FUSION_TRY(frames);
  std::vector<Graph> graphs;
  while (submission == Submission::Graph && graphs.size() < frames->size()) {
    Result<Graph> graph = capture((*frames)[graphs.size()].getBindings());
    FUSION_TRY(graph);
    graphs.push_back(*graph);
  }

  std::vector<float> times(timedCalls);
  FUSION_TRY(device.getContext()->enter([&](const Driver &driver) -> Status {
    std::vector<Event> events;
    while (events.size() <= timedCalls) {
      CUevent event = nullptr;
      FUSION_TRY(driver.cuEventCreate(&event, CU_EVENT_DEFAULT));
      events.emplace_back(device.getContext(), event);
    }
    // An event follows each call, and nothing waits in between, so that the GPU
    // has work queued while the host enqueues more.
    for (size_t call = 1; call <= warmUpCalls + timedCalls; ++call) {
      size_t turn = call % frames->size();
      FUSION_TRY(graphs.empty()
                     ? enqueue((*frames)[turn].getBindings(), nullptr)
                     : graphs[turn].enqueue(nullptr));
      if (call >= warmUpCalls)
        FUSION_TRY(
            driver.cuEventRecord(events[call - warmUpCalls].get(), nullptr));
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
