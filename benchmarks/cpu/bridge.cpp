// Lets compare.py call our programs, and oneDNN's layer norm, on PyTorch's
// tensors. A null result means an error, which has gone to standard error.

#include "fusion/Compiler/Compiler.h"
#include "fusion/Jit/HostCode.h"
#include "fusion/Jit/KernelCompiler.h"

#include <oneapi/dnnl/dnnl.hpp>

using namespace fusion;

/// Runs once, on the memory that it was made for.
using Call = std::function<Status()>;

static Result<Call> load(const char *path, void *const *buffers,
                         uint64_t &workspaceBytes) {
  Result<Program> program = Program::load(path, /*entry=*/"");
  FUSION_TRY(program);
  auto shapes = resolveShapes(*program, {});
  FUSION_TRY(shapes);
  FUSION_TRY(program->specialize(*shapes));
  KernelCompiler compiler;
  Result<Compilation> compiled =
      compile(*program, CpuTarget::getHost(), compiler);
  FUSION_TRY(compiled);
  Result<cpu::Executable> executable = loadOnCpu(compiled->plan);
  FUSION_TRY(executable);

  const Plan &plan = compiled->plan;
  workspaceBytes = plan.workspaceBytes;
  Result<Tensor> workspace =
      Tensor::create({ElementType::I8, {int64_t(workspaceBytes)}});
  FUSION_TRY(workspace);
  void *const *results = buffers + plan.arguments.size();
  return [executable = *executable,
          arguments = std::vector<const void *>(buffers, results),
          results = std::vector<void *>(results, results + plan.results.size()),
          workspace = std::make_shared<Tensor>(std::move(*workspace))] {
    return executable.execute(
        {arguments, results, workspace->getBytes().data()});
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
  layer_normalization_forward::primitive_desc forward(
      {prop_kind::forward_training, matrix, statistic, epsilon, flags}, cpu);

  std::unordered_map<int, memory> arguments;
  auto bind = [&](const memory::desc &layout,
                  std::initializer_list<int> roles) {
    for (int role : roles)
      arguments[role] = memory(layout, cpu, *buffers++);
  };
  primitive norm;
  if (isBackward) {
    norm = layer_normalization_backward(
        {{prop_kind::backward, matrix, matrix, statistic, epsilon, flags},
         cpu,
         forward});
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

static void report(const Error &error) {
  std::fputs((error.message + "\n").c_str(), stderr);
}

extern "C" {

/// `buffers` are the arguments, then the results.
Call *bridgeLoad(const char *path, void *const *buffers,
                 uint64_t *workspaceBytes) {
  Result<Call> call = load(path, buffers, *workspaceBytes);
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
