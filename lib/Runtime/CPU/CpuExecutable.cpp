#include "CpuExecutable.h"

#include "Libraries.h"

#include <mutex>

using namespace fusion;
using namespace fusion::cpu;

namespace {
class CpuExecutable : public Executable {
public:
  CpuExecutable(DevicePtr device, Plan plan, const Threads &threads)
      : Executable(std::move(device), std::move(plan)), threads(threads) {}

  Status load();

private:
  Status executeSteps(StepRange steps, const Bindings &bindings, Stream stream,
                      const StepObserver &afterStep) const override;
  Preparation prepare(Libraries &libraries, const Step &step) const;
  Status runStep(size_t index, const Bindings &bindings,
                 const Threads &team) const;

  Threads threads;
  /// For each step; null unless it is a library call.
  std::vector<std::shared_ptr<const PreparedCall>> calls;
  /// By the index of each step that writes a kept buffer.
  mutable std::map<size_t, std::once_flag> firstRuns;
};
} // namespace

Preparation CpuExecutable::prepare(Libraries &libraries,
                                   const Step &step) const {
  FUSION_TRY(checkParameterCount(step));
  if (const auto *call = std::get_if<LibraryCall>(&step.action))
    return libraries.prepare(*call);
  if (std::get<KernelLaunch>(step.action).kernel >= plan.cpuCode.kernels.size())
    return Error{"it has no code for a CPU"};
  return nullptr;
}

Status CpuExecutable::load() {
  if (plan.architecture != 0)
    return makeError("the program is compiled for sm_{}, not for a CPU",
                     plan.architecture);
  for (const std::vector<std::byte> &bytes : plan.constants)
    constants.push_back(std::bit_cast<uintptr_t>(bytes.data()));
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    for (BufferId id : plan.steps[index].reads)
      if (plan.buffers[id].kind == Buffer::Kind::Kept && !kept.contains(id))
        return blame(index, plan.steps[index],
                     Error{"it reads a kept buffer that no step has written"});
    for (BufferId id : plan.steps[index].writes) {
      if (plan.buffers[id].kind != Buffer::Kind::Kept)
        continue;
      Result<DeviceMemory> memory = device->allocate(plan.buffers[id].bytes);
      FUSION_TRY(memory);
      kept[id] = *memory;
      firstRuns.try_emplace(index);
    }
  }

  Libraries libraries;
  for (const Step &step : plan.steps) {
    Preparation prepared = prepare(libraries, step);
    if (!prepared)
      return blame(calls.size(), step, prepared.error());
    calls.push_back(*prepared);
  }
  return {};
}

Status CpuExecutable::runStep(size_t index, const Bindings &bindings,
                              const Threads &team) const {
  std::array<void *, maxParameters> words;
  const CallSizes &sizes = bindings.sizes;
  const Step &step = plan.steps[index];
  std::span parameters = getParameters(step, bindings, words.data());
  if (const auto *call = std::get_if<LibraryCall>(&step.action))
    return calls[index]->run(
        sizes.getProblem(*call), parameters,
        std::bit_cast<void *>(getAddress(call->scratch, bindings)), team);
  // Each thread's range takes the place of the last two scalars.
  const auto &launch = std::get<KernelLaunch>(step.action);
  auto run = [&] {
    team.forEachRange(sizes.getBlocks(launch), sizes.getThreads(launch),
                      [kernel = plan.cpuCode.kernels[launch.kernel],
                       given = parameters.data()](int64_t first, int64_t end) {
                        kernel(given, first, end);
                      });
  };
  if (auto first = firstRuns.find(index); first != firstRuns.end())
    std::call_once(first->second, run);
  else
    run();
  return {};
}

Status CpuExecutable::executeSteps(StepRange steps, const Bindings &bindings,
                                   Stream,
                                   const StepObserver &afterStep) const {
  Status status;
  auto runAll = [&](const Threads &team) {
    status = forEachStep(steps, afterStep, [&](size_t index) {
      return runStep(index, bindings, team);
    });
  };
  auto isShared = [&](const Step &step) {
    const auto *launch = std::get_if<KernelLaunch>(&step.action);
    return launch && bindings.sizes.getThreads(*launch) > 1 &&
           bindings.sizes.getBlocks(*launch) > 1;
  };
  if (std::any_of(plan.steps.begin() + steps.first,
                  plan.steps.begin() + steps.end, isShared))
    threads.keepAwake(runAll);
  else
    runAll(threads);
  return status;
}

Result<ExecutablePtr> cpu::loadExecutable(DevicePtr device, Plan plan,
                                          const Threads &threads) {
  auto executable = std::make_shared<CpuExecutable>(std::move(device),
                                                    std::move(plan), threads);
  FUSION_TRY(executable->load());
  return executable;
}
