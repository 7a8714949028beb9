// Running and timing an Executable on tensors that own their memory.

#include "fusion/Runtime/CPU/Executable.h"

#include <algorithm>
#include <chrono>

using namespace fusion;
using namespace fusion::cpu;

namespace {
/// The memory for one call.
struct Frame {
  Tensor workspace;
  std::vector<Tensor> tensors;
  std::vector<const void *> arguments;
  std::vector<void *> results;

  Bindings getBindings() {
    return {arguments, results, workspace.getBytes().data()};
  }
};
} // namespace

static Result<Frame> createFrame(const Plan &plan,
                                 std::span<const Tensor> arguments) {
  FUSION_TRY(checkArguments(plan, arguments));
  Result<Tensor> workspace =
      Tensor::create({ElementType::I8, {int64_t(plan.workspaceBytes)}});
  FUSION_TRY(workspace);
  Frame frame{std::move(*workspace)};
  for (const Tensor &argument : arguments)
    frame.arguments.push_back(argument.getBytes().data());
  for (const TensorType &type : plan.results) {
    auto donor = plan.donors.find(frame.results.size());
    bool isDonated = donor != plan.donors.end();
    Result<Tensor> result =
        isDonated ? Tensor::create(type, arguments[donor->second].getBytes())
                  : Tensor::create(type);
    FUSION_TRY(result);
    frame.results.push_back(result->getBytes().data());
    frame.tensors.push_back(std::move(*result));
    if (isDonated)
      frame.arguments[donor->second] = frame.results.back();
  }
  return frame;
}

Result<std::vector<Tensor>>
Executable::run(std::span<const Tensor> arguments,
                const StepObserver &afterStep) const {
  Result<Frame> frame = createFrame(plan, arguments);
  FUSION_TRY(frame);
  FUSION_TRY(execute(frame->getBindings(), afterStep));
  return std::move(frame->tensors);
}

Result<double>
Executable::measureMedianMs(std::span<const Tensor> arguments) const {
  using Clock = std::chrono::steady_clock;
  constexpr size_t fewestCalls = 5, mostCalls = 1001;
  constexpr std::chrono::milliseconds patience(500);
  Result<Frame> frame = createFrame(plan, arguments);
  FUSION_TRY(frame);
  // The first call wakes the threads and fills the caches.
  FUSION_TRY(execute(frame->getBindings()));

  std::vector<std::chrono::duration<double, std::milli>> times;
  Clock::time_point deadline = Clock::now() + patience;
  while (times.size() < fewestCalls ||
         (times.size() < mostCalls && Clock::now() < deadline)) {
    Clock::time_point start = Clock::now();
    FUSION_TRY(execute(frame->getBindings()));
    times.emplace_back(Clock::now() - start);
  }
  std::ranges::sort(times);
  return times[times.size() / 2].count();
}
