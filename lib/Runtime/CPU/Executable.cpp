#include "fusion/Runtime/CPU/Executable.h"

#include "Libraries.h"

#include <array>
#include <bit>

using namespace fusion;
using namespace fusion::cpu;

/// A step's parameters lie on the stack.
static constexpr size_t maxParameters = 4096;
/// A launch's last scalars, which each thread replaces with its own range.
static constexpr size_t rangeScalars = 2;

static Status checkStep(const Step &step, const Code &code) {
  size_t parameters = step.reads.size() + step.writes.size();
  if (const auto *launch = std::get_if<KernelLaunch>(&step.action)) {
    if (launch->kernel >= code.kernels.size() ||
        launch->scalars.size() < rangeScalars)
      return Error{"it has no code for a CPU"};
    parameters += launch->scalars.size();
  }
  if (parameters > maxParameters)
    return makeError("it has {} parameters, but the limit is {}", parameters,
                     maxParameters);
  return {};
}

static Error blame(const Plan &plan, size_t index, const Error &cause) {
  return makeError("step {} ({}): {}", index, plan.steps[index].name,
                   cause.message);
}

Result<Executable> Executable::load(Plan plan, Code code, int threads) {
  if (plan.architecture != 0)
    return makeError("the program is compiled for sm_{}, not for a CPU",
                     plan.architecture);
  Result<Threads> pool = Threads::create(threads);
  FUSION_TRY(pool);
  Executable loaded(std::move(plan), std::move(code),
                    std::make_shared<Threads>(*pool));
  Libraries libraries;
  for (const Step &step : loaded.plan.steps) {
    Preparation prepared = nullptr;
    if (Status checked = checkStep(step, loaded.code); !checked)
      prepared = checked.error();
    else if (const auto *call = std::get_if<LibraryCall>(&step.action))
      prepared = libraries.prepare(call->problem,
                                   loaded.plan.buffers[call->scratch].bytes);
    if (!prepared)
      return blame(loaded.plan, loaded.calls.size(), prepared.error());
    loaded.calls.push_back(*prepared);
  }
  return loaded;
}

int Executable::getThreadCount() const { return threads->getCount(); }

void *Executable::getAddress(BufferId id, const Bindings &bindings) const {
  const Buffer &buffer = plan.buffers[id];
  if (buffer.bytes == 0)
    return nullptr;
  // No step writes a constant, nor an argument unless it is a result too.
  switch (buffer.kind) {
  case Buffer::Kind::Argument:
    return const_cast<void *>(bindings.arguments[buffer.index]);
  case Buffer::Kind::Result:
    return bindings.results[buffer.index];
  case Buffer::Kind::Constant:
    return const_cast<std::byte *>(plan.constants[buffer.index].data());
  case Buffer::Kind::Temporary:
    break;
  }
  return static_cast<std::byte *>(bindings.workspace) + buffer.offset;
}

static bool isAligned(const void *address, uintptr_t alignment) {
  return address && std::bit_cast<uintptr_t>(address) % alignment == 0;
}

template <typename Pointer>
static Status checkAddresses(std::string_view kind,
                             std::span<Pointer const> addresses,
                             std::span<const TensorType> types) {
  if (addresses.size() != types.size())
    return makeError("the call has {} {}s, but the program has {}",
                     addresses.size(), kind, types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    int alignment = getByteWidth(getPartType(types[i].element));
    if (!isAligned(addresses[i], alignment) && types[i].getByteSize() > 0)
      return makeError("{} {} is at {}, but needs memory aligned to {} bytes",
                       kind, i, addresses[i], alignment);
  }
  return {};
}

Status Executable::checkBindings(const Bindings &bindings) const {
  FUSION_TRY(checkAddresses("argument", bindings.arguments, plan.arguments));
  FUSION_TRY(checkAddresses("result", bindings.results, plan.results));
  for (auto [result, argument] : plan.donors)
    if (bindings.results[result] != bindings.arguments[argument])
      return makeError("result {} is at {}, but needs the address of "
                       "argument {}, which is donated to it",
                       result, bindings.results[result], argument);
  if (plan.workspaceBytes > 0 && !isAligned(bindings.workspace, 16))
    return makeError(
        "the workspace is at {}, but needs memory aligned to 16 bytes",
        bindings.workspace);
  return {};
}

Status Executable::runAction(size_t index, const KernelLaunch &launch,
                             const Bindings &bindings) const {
  const Step &step = plan.steps[index];
  std::array<uint64_t, maxParameters> parameters;
  uint64_t *next = parameters.data();
  for (const std::vector<BufferId> *list : {&step.reads, &step.writes})
    for (BufferId id : *list)
      *next++ = std::bit_cast<uintptr_t>(getAddress(id, bindings));
  std::copy(launch.scalars.begin(), launch.scalars.end() - rangeScalars, next);
  threads->forEachRange(
      launch.blocks, launch.threads, [&](int64_t first, int64_t end) {
        code.kernels[launch.kernel](parameters.data(), first, end);
      });
  return {};
}

Status Executable::runAction(size_t index, const LibraryCall &call,
                             const Bindings &bindings) const {
  const Step &step = plan.steps[index];
  std::array<void *, maxParameters> addresses;
  size_t count = 0;
  for (const std::vector<BufferId> *list : {&step.reads, &step.writes})
    for (BufferId id : *list)
      addresses[count++] = getAddress(id, bindings);
  return calls[index]->run(std::span(addresses).first(count),
                           getAddress(call.scratch, bindings), *threads);
}

Status Executable::execute(const Bindings &bindings,
                           const StepObserver &afterStep) const {
  FUSION_TRY(checkBindings(bindings));
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    Status status = std::visit(
        [&](const auto &action) { return runAction(index, action, bindings); },
        plan.steps[index].action);
    if (status && afterStep)
      status = afterStep(index);
    if (!status)
      return blame(plan, index, status.error());
  }
  return {};
}
