// Lets compare.py call our programs, and oneDNN's layer norm, on PyTorch's
// tensors. A null result means an error, which has gone to standard error.

#include "fusion/Compiler/Compiler.h"
#include "fusion/Jit/CpuCode.h"
#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/Executable.h"

#include <oneapi/dnnl/dnnl.hpp>

#include <atomic>
#include <thread>

using namespace fusion;

/// Runs once, on the memory that it was made for.
using Call = std::function<Status()>;

static Result<Call> load(const char *path, const char *dots,
                         void *const *buffers, uint64_t &workspaceBytes) {
  Result<Program> program = Program::load(path, /*entry=*/"");
  FUSION_TRY(program);
  auto shapes = resolveShapes(*program, {});
  FUSION_TRY(shapes);
  KernelCompiler compiler;
  Result<Package> package =
      compile(*program, {.ranges = *shapes, .options = {dots}},
              Target(CpuTarget::getNative()), compiler);
  FUSION_TRY(package);
  Plan *plan = &package->plans.front();
  FUSION_TRY(linkCpuCode(*plan));
  Result<DevicePtr> cpu = openCpu();
  FUSION_TRY(cpu);
  Result<ExecutablePtr> executable = (*cpu)->load(*plan);
  FUSION_TRY(executable);

  workspaceBytes = plan->workspaceBytes;
  Result<DeviceMemory> workspace = (*cpu)->allocate(workspaceBytes);
  FUSION_TRY(workspace);
  std::vector<uint64_t> tensors(plan->arguments.size() + plan->results.size());
  for (uint64_t &address : tensors)
    address = std::bit_cast<uintptr_t>(*buffers++);
  return [executable = *executable, tensors, workspace = *workspace] {
    return executable->execute(
        {tensors, std::bit_cast<uintptr_t>(workspace.get())}, nullptr);
  };
}

static Call createLayerNorm(bool isBackward, int64_t rows, int64_t columns,
                            void *const *buffers) {
  using namespace dnnl;
  engine cpu(engine::kind::cpu, 0);
  auto f32 = memory::data_type::f32;
  memory::desc matrix({rows, columns}, f32, memory::format_tag::ab);
  memory::desc statistic({rows}, f32, memory::format_tag::a);
  memory::desc weight({columns}, f32, memory::format_tag::a);
  auto flags = normalization_flags::use_scale | normalization_flags::use_shift;
  constexpr float epsilon = 1e-5;
#if DNNL_VERSION_MAJOR == 2
  layer_normalization_forward::primitive_desc forward(
      {prop_kind::forward_training, matrix, statistic, epsilon, flags}, cpu);
  layer_normalization_backward::primitive_desc backward(
      {prop_kind::backward, matrix, matrix, statistic, epsilon, flags}, cpu,
      forward);
#else
  layer_normalization_forward::primitive_desc forward(
      cpu, prop_kind::forward_training, matrix, matrix, statistic, epsilon,
      flags);
  layer_normalization_backward::primitive_desc backward(
      cpu, prop_kind::backward, matrix, matrix, matrix, statistic, epsilon,
      flags, forward);
#endif

  std::unordered_map<int, memory> arguments;
  auto bind = [&](const memory::desc &layout,
                  std::initializer_list<int> roles) {
    for (int role : roles)
      arguments[role] = memory(layout, cpu, *buffers++);
  };
  primitive norm;
  if (isBackward) {
    norm = layer_normalization_backward(backward);
    bind(matrix, {DNNL_ARG_DIFF_DST, DNNL_ARG_SRC});
    bind(statistic, {DNNL_ARG_MEAN, DNNL_ARG_VARIANCE});
    bind(weight, {DNNL_ARG_SCALE});
    // It must be given a shift, which no gradient depends on.
    arguments[DNNL_ARG_SHIFT] = arguments[DNNL_ARG_SCALE];
    bind(matrix, {DNNL_ARG_DIFF_SRC});
    bind(weight, {DNNL_ARG_DIFF_SCALE, DNNL_ARG_DIFF_SHIFT});
  } else {
    norm = layer_normalization_forward(forward);
    bind(matrix, {DNNL_ARG_SRC});
    bind(weight, {DNNL_ARG_SCALE, DNNL_ARG_SHIFT});
    bind(matrix, {DNNL_ARG_DST});
    bind(statistic, {DNNL_ARG_MEAN, DNNL_ARG_VARIANCE});
  }
  // The C++ interface would make this list anew in each call.
  std::vector<dnnl_exec_arg_t> list;
  list.reserve(arguments.size());
  for (const auto &[role, data] : arguments)
    list.push_back({role, data.get()});
  return [norm, arguments, list, queue = stream(cpu)]() -> Status {
    dnnl_status_t status = dnnl_primitive_execute(norm.get(), queue.get(),
                                                  list.size(), list.data());
    if (status != dnnl_success)
      return Error{"oneDNN cannot run its layer norm"};
    return {};
  };
}

/// Reads each thread's share as so many streams. CPUs differ in what is best.
static Call createReader(const uint64_t *words, int64_t count,
                         int64_t streams) {
  return [=]() -> Status {
    constexpr int64_t lineWords = 8, ahead = 1024;
    int64_t threads = std::thread::hardware_concurrency();
    int64_t length = count / threads / streams;
    std::atomic<uint64_t> sink;
    std::vector<std::jthread> team;
    team.reserve(threads);
    for (int64_t thread = 0; thread < threads; ++thread)
      team.emplace_back([&, first = words + thread * streams * length] {
        uint64_t bits = 0;
        for (int64_t i = 0; i < length; i += lineWords)
          for (int64_t stream = 0; stream < streams; ++stream) {
            __builtin_prefetch(first + stream * length + i + ahead, 0, 2);
            bits ^= first[stream * length + i];
          }
        sink ^= bits;
      });
    return {};
  };
}

static void report(const Error &error) {
  std::fputs((error.message + "\n").c_str(), stderr);
}

extern "C" {

/// `buffers` are the arguments, then the results.
Call *bridgeLoad(const char *path, const char *dots, void *const *buffers,
                 uint64_t *workspaceBytes) {
  Result<Call> call = load(path, dots, buffers, *workspaceBytes);
  if (call)
    return new Call(std::move(*call));
  report(call.error());
  return nullptr;
}

/// `buffers` are as for our op, but with the variance in place of `rstd`.
Call *bridgeLayerNorm(bool isBackward, int64_t rows, int64_t columns,
                      void *const *buffers) {
  try {
    return new Call(createLayerNorm(isBackward, rows, columns, buffers));
  } catch (const dnnl::error &error) {
    report({error.what()});
    return nullptr;
  }
}

Call *bridgeRead(const uint64_t *words, int64_t count, int64_t streams) {
  return new Call(createReader(words, count, streams));
}

/// The loop is here so that Python's overhead is no part of a small call.
bool bridgeRun(const Call *call, int64_t times) {
  for (int64_t i = 0; i < times; ++i) {
    if (Status status = (*call)(); !status) {
      report(status.error());
      return false;
    }
  }
  return true;
}

void bridgeDestroy(Call *call) { delete call; }
}
