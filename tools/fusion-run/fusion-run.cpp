// Compiles a program, runs it, and says what happened.

#include "../Failures.h"
#include "Console.h"
#include "Inputs.h"
#include "Options.h"
#include "Report.h"
#include "Summary.h"

#include "fusion/Compiler/Rehearsal.h"
#include "fusion/Compiler/Source.h"
#include "fusion/Jit/HostCode.h"
#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/CUDA/Executable.h"
#include "fusion/Support/Files.h"
#include "fusion/Support/Memory.h"

#include <filesystem>

using namespace fusion;
using namespace fusion::run;

namespace {
/// One run, from the choice of a device to the files that it leaves.
class Run {
public:
  explicit Run(const Options &options)
      : options(options),
        console(options.takesStandardOutput() ? stderr : stdout) {}

  Status perform();

private:
  Result<Inputs> loadProgram(const llvm::MemoryBuffer &file);
  Result<Inputs> loadPackage(std::string_view bytes);
  /// `otherwise` is the GPU to simulate or plan for if there is no real one,
  /// and no flag says which.
  Status chooseDevice(std::optional<GpuTarget> otherwise = std::nullopt);
  std::string describeDevice() const;
  Status checkDestinations(std::vector<std::string> taken) const;
  Status checkMemory() const;
  Status compileProgram();
  Status execute(const Inputs &inputs);
  void announce(size_t step);
  Result<std::vector<Tensor>> runOnCpu(std::span<const Tensor> arguments);
  Result<std::vector<Tensor>> runOnDevice(std::span<const Tensor> arguments);
  Status collectCounts(const Step &step);
  Status check(std::span<const Tensor> arguments,
               std::span<const Tensor> results);
  Status writeOutput(std::span<const Tensor> results) const;

  auto getProgressCallback() {
    return std::bind_front(&Console::setProgress, &console);
  }

  const Options &options;
  Console console;
  Report report;
  /// Absent for a package.
  std::optional<Program> program;
  /// Absent for the CPU and the reference interpreter, and perhaps under
  /// --plan-only.
  std::optional<cuda::Device> device;
};
} // namespace

Status Run::chooseDevice(std::optional<GpuTarget> otherwise) {
  report.device = options.device;
  GpuTarget gpuTarget = otherwise.value_or(GpuTarget());
  if (report.device == DeviceKind::Auto || report.device == DeviceKind::Cuda) {
    Result<cuda::Device> gpu = cuda::Device::openGpu();
    if (gpu) {
      report.device = DeviceKind::Cuda;
      device = *gpu;
      gpuTarget = {gpu->getArchitecture(), gpu->getSmCount()};
    } else if (report.device == DeviceKind::Auto) {
      // Only the simulator has graphs, or the GPU that --arch may name.
      report.device = options.target || options.graph || otherwise
                          ? DeviceKind::Simulator
                          : DeviceKind::Cpu;
    } else if (!options.planOnly) {
      return makeError("{}; --device=sim runs the same kernels without one",
                       gpu.error().message);
    }
  }
  if (report.device == DeviceKind::Reference)
    return {};
  if (report.device == DeviceKind::Cpu) {
    report.target = options.target.value_or(CpuTarget::getHost());
    report.threads =
        options.threads ? options.threads : cpu::getDefaultThreadCount();
    return {};
  }

  if (options.target)
    gpuTarget = {std::get<GpuTarget>(*options.target).architecture,
                 device ? device->getSmCount() : 0};
  if (options.simulatedSms)
    gpuTarget.smCount = options.simulatedSms;
  report.target = gpuTarget;
  if (report.device != DeviceKind::Simulator || options.planOnly)
    return {};
  Result<cuda::Device> simulator = cuda::Device::openSimulator(
      {gpuTarget.architecture, gpuTarget.getSmCount(), options.blockOrder,
       getProgressCallback(), options.epilogues});
  FUSION_TRY(simulator);
  device = *simulator;
  return {};
}

std::string Run::describeDevice() const {
  std::string detail = "the reference interpreter";
  if (const auto *host = std::get_if<CpuTarget>(&report.target)) {
    detail = fmt::format("{}, {}-bit vectors, {}", host->processor,
                         8 * host->vectorBytes,
                         formatCount(report.threads, "thread"));
  } else if (report.device != DeviceKind::Reference) {
    detail = fmt::format("{}, {} SMs", getArchitectureName(report.target),
                         std::get<GpuTarget>(report.target).getSmCount());
    if (report.device == DeviceKind::Simulator)
      detail = "a simulated GPU, " + detail;
    else if (device)
      detail = device->getName() + ", " + detail;
  }
  return fmt::format("device: {} ({}){}\n", toString(report.device), detail,
                     options.planOnly ? "; planned only, nothing runs" : "");
}

/// `taken` holds the files that the run reads.
Status Run::checkDestinations(std::vector<std::string> taken) const {
  namespace fs = std::filesystem;
  for (const auto &path : {options.output, options.report}) {
    if (!path)
      continue;
    FUSION_TRY(checkWritable(*path));
    std::error_code ignored;
    if (fs::is_character_file(*path, ignored))
      continue;
    auto resolve = [&](const fs::path &file) {
      return fs::weakly_canonical(fs::absolute(file, ignored), ignored);
    };
    for (const std::string &other : taken)
      if (fs::path file = resolve(*path);
          !file.empty() && file == resolve(other))
        return makeError("cannot write '{}': this run also uses it", *path);
    taken.push_back(*path);
  }
  return {};
}

/// Refuses at once what would fail after minutes. Only the tensors that are
/// sure to exist together are counted.
Status Run::checkMemory() const {
  const Plan &plan = report.compilation.plan;
  std::vector<TensorType> types = plan.arguments;
  llvm::append_range(types, plan.results);
  if (report.device == DeviceKind::Reference) {
    mlir::FunctionType type = program->getEntry().getFunctionType();
    for (mlir::TypeRange side : {type.getInputs(), type.getResults()})
      llvm::append_range(types, llvm::map_range(side, convertTensorType));
  }
  uint64_t bytes = 0;
  for (const TensorType &type : types)
    bytes = llvm::SaturatingAdd(bytes, type.isSized() ? type.getByteSize()
                                                      : UINT64_MAX);
  // The simulator's device memory is the host's.
  if (report.device == DeviceKind::Simulator)
    bytes = llvm::SaturatingAdd(bytes, bytes);
  if (report.device != DeviceKind::Cuda)
    bytes = llvm::SaturatingAdd(bytes, plan.workspaceBytes);
  return checkFitsInMemory(bytes, "the program's tensors");
}

Status Run::compileProgram() {
  KernelCacheOptions cache = KernelCacheOptions::getDefault();
  cache.warn = std::bind_front(&Console::warn, &console);
  KernelCompiler kernelCompiler(std::move(cache));

  console.setActivity("compiling");
  auto start = std::chrono::steady_clock::now();
  Result<Compilation> compilation =
      compile(*program, report.target, kernelCompiler,
              options.unfused ? Grouping::Unfused : Grouping::Fused);
  FUSION_TRY(compilation);
  std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  report.compilation = std::move(*compilation);
  report.compileMs = elapsed.count();
  report.nvrtcCompilations = kernelCompiler.getCompilationCount();
  report.llvmCompilations = kernelCompiler.getHostCompilationCount();
  report.nvrtcMs = kernelCompiler.getCompilationMs();
  return {};
}

Status Run::collectCounts(const Step &step) {
  Result<FusionSimCounters> total = device->getCounters();
  FUSION_TRY(total);
  bool isKernel = std::holds_alternative<KernelLaunch>(step.action);
  auto sectors =
      device->getSectors(isKernel ? step.reads.size() + step.writes.size() : 0);
  FUSION_TRY(sectors);
  report.counters.push_back({*total, std::move(*sectors)});
  return {};
}

void Run::announce(size_t step) {
  const std::vector<Step> &steps = report.compilation.plan.steps;
  if (step < steps.size())
    console.setActivity(fmt::format("running step {} of {}, {}", step + 1,
                                    steps.size(), steps[step].name));
}

Result<std::vector<Tensor>> Run::runOnCpu(std::span<const Tensor> arguments) {
  Result<cpu::Executable> executable =
      loadOnCpu(report.compilation.plan, options.threads);
  FUSION_TRY(executable);
  // Timing comes first, so that only one set of results exists at a time.
  if (options.bench) {
    console.setActivity("timing");
    Result<double> median = executable->measureMedianMs(arguments);
    FUSION_TRY(median);
    report.medianMs = *median;
  }
  announce(0);
  return executable->run(arguments, [&](size_t step) {
    announce(step + 1);
    return Status();
  });
}

Result<std::vector<Tensor>>
Run::runOnDevice(std::span<const Tensor> arguments) {
  Plan &plan = report.compilation.plan;
  Result<cuda::Executable> executable = cuda::Executable::load(*device, plan);
  FUSION_TRY(executable);
  // The report tells what ran.
  const Plan &loaded = executable->getPlan();
  plan.workspaceBytes = loaded.workspaceBytes;
  if (loaded.steps.size() != plan.steps.size()) {
    console.warn(fmt::format(
        "the library has no algorithm for some calls, so {} steps run "
        "instead of {}",
        loaded.steps.size(), plan.steps.size()));
    plan.steps = loaded.steps;
  }

  auto afterStep = [&](size_t step) {
    announce(step + 1);
    return device->isSimulator() ? collectCounts(plan.steps[step]) : Status();
  };
  announce(0);
  auto results = options.graph ? executable->runAsGraph(arguments)
                               : executable->run(arguments, afterStep);
  if (results && options.bench && !device->isSimulator()) {
    console.setActivity("timing");
    Result<double> median = executable->measureMedianMs(
        arguments,
        options.graph ? cuda::Submission::Graph : cuda::Submission::Steps);
    FUSION_TRY(median);
    report.medianMs = *median;
  }
  return results;
}

Status Run::check(std::span<const Tensor> arguments,
                  std::span<const Tensor> results) {
  console.setActivity("checking");
  auto verdicts = checkResults(program->getEntry(), arguments, results,
                               {.onProgress = getProgressCallback()});
  FUSION_TRY(verdicts);
  console.print("\n" + summarizeVerdicts(*verdicts));
  std::string mismatches;
  for (auto [index, verdict] : llvm::enumerate(*verdicts))
    if (!verdict.mismatch.empty())
      mismatches += fmt::format("\n  result{} {}", index, verdict.mismatch);
  if (!mismatches.empty())
    return makeError("the check failed:{}", mismatches);
  return {};
}

Status Run::writeOutput(std::span<const Tensor> results) const {
  std::vector<NamedTensor> named;
  for (auto [index, result] : llvm::enumerate(results))
    named.push_back({fmt::format("result{}", index), &result});
  return writeSafetensors(*options.output, named);
}

Status Run::execute(const Inputs &inputs) {
  bool isReference = report.device == DeviceKind::Reference;
  if (options.bench && (isReference || report.device == DeviceKind::Simulator))
    console.warn(
        "--bench times only a real GPU or the CPU, so nothing is timed");
  if (options.check && isReference)
    console.warn("--device=ref is the reference, so nothing is checked");

  console.setActivity("preparing the arguments");
  Result<std::vector<Tensor>> arguments = inputs.read();
  FUSION_TRY(arguments);
  console.setActivity("running");
  Result<std::vector<Tensor>> results =
      isReference ? interpret(program->getEntry(), *arguments,
                              {.onProgress = getProgressCallback()})
      : device    ? runOnDevice(*arguments)
                  : runOnCpu(*arguments);
  FUSION_TRY(results);

  console.print("\n" + summarizeResults(*results));
  if (report.medianMs)
    console.print(fmt::format("\nmedian time: {:.4g} ms\n", *report.medianMs));
  if (options.check && !isReference)
    FUSION_TRY(check(*arguments, *results));
  return options.output ? writeOutput(*results) : Status();
}

Result<Inputs> Run::loadProgram(const llvm::MemoryBuffer &file) {
  FUSION_TRY(chooseDevice());
  Result<Program> parsed = parseRehearsed(file, options.entry);
  FUSION_TRY(parsed);
  return Inputs::bind(program.emplace(std::move(*parsed)), options);
}

Result<Inputs> Run::loadPackage(std::string_view bytes) {
  Result<Package> package = readPackage(bytes);
  if (!package)
    return makeError("{}: {}", options.program, package.error().message);
  FUSION_TRY(options.checkSuitsPackage());
  const Plan &first = package->plans.front();
  FUSION_TRY(chooseDevice(GpuTarget{first.architecture, first.smCount}));
  Result<const Plan *> plan =
      package->selectPlan(std::get<GpuTarget>(report.target).architecture);
  FUSION_TRY(plan);
  report.compilation.plan = **plan;
  return Inputs::bind(*package, options);
}

Status Run::perform() {
  auto file = readSourceFile(options.program);
  FUSION_TRY(file);
  std::string_view bytes = (*file)->getBuffer();
  Result<Inputs> inputs =
      isPackage(bytes) ? loadPackage(bytes) : loadProgram(**file);
  FUSION_TRY(inputs);
  std::vector<std::string> sources = inputs->getPaths();
  sources.push_back(options.program);
  FUSION_TRY(checkDestinations(sources));

  bool hasPlan = report.device != DeviceKind::Reference;
  if (hasPlan && program)
    FUSION_TRY(compileProgram());
  if (!options.planOnly)
    FUSION_TRY(checkMemory());

  console.print(describeDevice());
  if (hasPlan)
    console.print("\n" + summarizeSteps(report.compilation));
  if (hasPlan && options.explain)
    console.print("\n" + explainSteps(report.compilation));

  if (!options.planOnly)
    FUSION_TRY(execute(*inputs));
  if (options.report)
    FUSION_TRY(writeFileAtomically(*options.report, formatJson(report)));
  return console.getStatus();
}

static Status runTool(int argc, char **argv) {
  Result<Options> options = parseOptions(argc, argv);
  FUSION_TRY(options);
  return Run(*options).perform();
}

// NOLINTNEXTLINE(bugprone-exception-escape): fmt checks formats when compiled.
int main(int argc, char **argv) {
  blockWriteSignals();
  exitWhenOutOfMemory();

  Status status = runTool(argc, argv);
  if (status)
    return EXIT_SUCCESS;
  // A located diagnostic says "error" itself, and editors look for its file at
  // the start of the line.
  llvm::StringRef message = status.error().message;
  bool isLocated = message.split('\n').first.contains("error: ");
  std::fputs(
      ((isLocated ? "" : "fusion-run: error: ") + message + "\n").str().c_str(),
      stderr);
  return EXIT_FAILURE;
}
