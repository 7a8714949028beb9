#include "fusion/Runtime/HostCalls.h"

#include "fusion/Runtime/Call.h"

#include <deque>

using namespace fusion;

namespace {
/// The results of some calls that all have the same arguments.
class HostCalls {
public:
  explicit HostCalls(const Executable &executable) : executable(executable) {}

  Status describe(std::span<const Tensor> arguments);
  /// Another call, with device memory of its own and the arguments in it.
  Result<const Call *> add();

  std::vector<Tensor> results;

private:
  const Executable &executable;
  std::vector<DLTensor> argumentViews, resultViews;
  std::deque<Call> calls;
};
} // namespace

static std::vector<DLTensor> viewAll(std::span<const Tensor> tensors) {
  std::vector<DLTensor> views;
  for (const Tensor &tensor : tensors) {
    views.push_back(describeAsDLTensor(tensor.getType()));
    views.back().data = const_cast<std::byte *>(tensor.getBytes().data());
  }
  return views;
}

Status HostCalls::describe(std::span<const Tensor> arguments) {
  argumentViews = viewAll(arguments);
  CallSizes sizes;
  FUSION_TRY(sizes.bind(executable.getPlan(), argumentViews));
  for (const TensorType &type : executable.getPlan().results) {
    std::span shape = sizes.getShape(arguments.size() + results.size());
    Result<Tensor> result =
        Tensor::create({type.element, {shape.begin(), shape.end()}});
    FUSION_TRY(result);
    results.push_back(std::move(*result));
  }
  resultViews = viewAll(results);
  return {};
}

Result<const Call *> HostCalls::add() {
  Call &call = calls.emplace_back(executable, argumentViews, resultViews,
                                  Call::Place::Host);
  FUSION_TRY(call.bind());
  FUSION_TRY(call.allocate());
  FUSION_TRY(call.copyIn(nullptr));
  return &call;
}

/// What puts `call`'s steps on a stream.
static Result<Replay> prepare(const Executable &executable, const Call &call,
                              Submission submission, StepObserver afterStep) {
  if (submission == Submission::Graph)
    return executable.capture(call.getBindings());
  return [&, afterStep = std::move(afterStep)](Stream stream) {
    return executable.execute(call.getBindings(), stream, afterStep);
  };
}

Result<std::vector<Tensor>>
fusion::runOnTensors(const Executable &executable,
                     std::span<const Tensor> arguments, Submission submission,
                     const StepObserver &afterStep) {
  HostCalls calls(executable);
  FUSION_TRY(calls.describe(arguments));
  Result<const Call *> call = calls.add();
  FUSION_TRY(call);
  // A fault shows only at a wait. Waiting after each step tells whose it is.
  Result<Replay> submit =
      prepare(executable, **call, submission, [&](size_t index) {
        Status status = executable.getDevice().synchronize(nullptr);
        return status && afterStep ? afterStep(index) : status;
      });
  FUSION_TRY(submit);
  FUSION_TRY((*submit)(nullptr));
  FUSION_TRY((*call)->copyOut(nullptr));
  return std::move(calls.results);
}

/// Enough that a copy has left the cache when its turn comes again.
static uint64_t countCopies(const Executable &executable,
                            std::span<const Tensor> arguments,
                            std::span<const Tensor> results) {
  constexpr uint64_t maxCopies = 64;
  uint64_t bytes = 0;
  for (std::span tensors : {arguments, results})
    for (const Tensor &tensor : tensors)
      bytes += tensor.getBytes().size();
  uint64_t wanted =
      uint64_t{3} * executable.getDevice().getProperties().cacheBytes;
  uint64_t copies = 1;
  while (copies < maxCopies && copies * bytes < wanted)
    ++copies;
  return copies;
}

Result<double> fusion::measureMedianMs(const Executable &executable,
                                       std::span<const Tensor> arguments,
                                       Submission submission) {
  if (executable.getDevice().getKind() == Device::Kind::Simulator)
    return Error{"timing needs a GPU; the simulator measures no time"};
  HostCalls calls(executable);
  FUSION_TRY(calls.describe(arguments));
  std::vector<Replay> turns(countCopies(executable, arguments, calls.results));
  for (Replay &turn : turns) {
    Result<const Call *> call = calls.add();
    FUSION_TRY(call);
    Result<Replay> submit = prepare(executable, **call, submission, {});
    FUSION_TRY(submit);
    turn = std::move(*submit);
  }
  return executable.getDevice().measureMedianMs(
      [&](size_t call) { return turns[call % turns.size()](nullptr); });
}
