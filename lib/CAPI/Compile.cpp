#include "Compile.h"
#include "Entry.h"
#include "ProgramCache.h"

#include "fusion-c/Compiler.h"
#include "fusion/Compiler/Report.h"
#include "fusion/Compiler/SplitProgram.h"
#include "fusion/Dialect/RuntimeTypes.h"
#include "fusion/Jit/CpuCode.h"
#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/DLPack.h"

using namespace fusion;
using namespace fusion::capi;

Result<std::unique_ptr<FusionProgram>> capi::compileToHandle(
    const Program &program, const CompileRequest &request, const Target &target,
    const std::optional<std::string> &cacheFolder,
    const volatile int32_t *cancel, llvm::ArrayRef<llvm::StringRef> origin) {
  // A library prints nothing, so a cache that can't be written goes unreported.
  // The compiler's threads end with it, so a process may fork later.
  KernelCompiler compiler(
      {cacheFolder.value_or(KernelCacheOptions::getDefault().folder)},
      [cancel] { return cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED); });
  Result<Package> package =
      recallOrCompile(origin, program, request, target, compiler);
  FUSION_TRY(package);
  return std::make_unique<FusionProgram>(FusionProgram{std::move(*package)});
}

Result<std::vector<Plan>> capi::linkForCpu(const Package &package) {
  Result<const Plan *> selected = selectCpuPlan(package);
  FUSION_TRY(selected);
  std::vector<Plan> plans;
  for (const Plan *variant : package.getVariants(**selected))
    FUSION_TRY(linkCpuCode(plans.emplace_back(*variant)));
  return plans;
}

Result<std::vector<ShapeRange>>
capi::getRanges(const Program &program,
                const std::vector<std::vector<int64_t>> &least,
                const std::vector<std::vector<int64_t>> &most) {
  std::vector<ShapeRange> ranges;
  for (auto [index, type, low, high] :
       llvm::enumerate(program.getArgumentTypes(), least, most)) {
    ShapeRange &shape = ranges.emplace_back();
    for (auto [axis, min, max] : llvm::zip(llvm::seq(low.size()), low, high)) {
      shape.push_back({min, max});
      if (min != max && (min > max || max > SizeRange::limit ||
                         axis >= type.shape.size() || type.shape[axis] >= 0))
        return makeError(
            "{} is {}, so its axis {} cannot have the sizes from {} to {}",
            nameArgument(program.getArgumentNames(), index), toString(type),
            axis, min, max);
    }
    if (low.size() != high.size())
      return makeError("the two shapes of {} differ in their rank",
                       nameArgument(program.getArgumentNames(), index));
  }
  return ranges;
}

static Result<std::vector<std::vector<int64_t>>>
getShapes(const Program &program, const FusionCompileOptions &options,
          const DLTensor *given) {
  std::vector<TensorType> types = program.getArgumentTypes();
  std::vector<std::string> names = program.getArgumentNames();
  if (options.argumentCount > 0) {
    FUSION_TRY(checkPresent(given, "options->arguments"));
    if (options.argumentCount != types.size())
      return makeError("the options have {} arguments, but the program has {}",
                       options.argumentCount, types.size());
  }
  std::vector<std::vector<int64_t>> shapes;
  for (auto [index, type] : llvm::enumerate(types)) {
    if (options.argumentCount == 0 && llvm::is_contained(type.shape, -1))
      return makeError("{} is {}, so options->arguments must give its shape",
                       nameArgument(names, index), toString(type));
    DLTensor tensor =
        options.argumentCount > 0 ? given[index] : describeAsDLTensor(type);
    if (Status status = checkType(tensor, type); !status)
      return makeError("{} {}", nameArgument(names, index),
                       status.error().message);
    shapes.emplace_back(tensor.shape, tensor.shape + tensor.ndim);
  }
  return shapes;
}

namespace {
/// A caller's program and options. Each step leaves in `code` what its failure
/// means.
struct Request {
  Status parse(const void *source, size_t bytes,
               const FusionCompileOptions *given);
  Status readShapes();
  /// Parses, and gives the program the shapes of `given->arguments`.
  Status specialize(const void *source, size_t bytes,
                    const FusionCompileOptions *given);

  FusionStatus &code;
  FusionCompileOptions options{};
  /// The source, its name and its entry.
  std::array<llvm::StringRef, 3> origin;
  std::optional<Program> program;
  CompileRequest wanted;
};
} // namespace

Status Request::parse(const void *source, size_t bytes,
                      const FusionCompileOptions *given) {
  FUSION_TRY(checkPresent(source, "source"));
  if (given) {
    Result<FusionCompileOptions> read =
        readStruct(given, "options",
                   FUSION_SIZE_THROUGH(FusionCompileOptions, cacheFolder));
    FUSION_TRY(read);
    options = *read;
  }
  if (options.tune < 0 || options.tune > 2)
    return makeError("options->tune is {}, but must be 0, 1 or 2",
                     options.tune);
  wanted.options = {options.dots ? options.dots : "auto",
                    options.batchInvariant != 0};
  code = FusionStatusCompileError;
  origin = {llvm::StringRef(static_cast<const char *>(source), bytes),
            options.sourceName ? options.sourceName : "<source>",
            options.entry ? options.entry : ""};
  Result<Program> parsed =
      Program::parse(origin[0], origin[1], origin[2].str());
  FUSION_TRY(parsed);
  program = std::move(*parsed);
  return {};
}

Status Request::readShapes() {
  code = FusionStatusInvalidArgument;
  auto least = getShapes(*program, options, options.arguments);
  FUSION_TRY(least);
  auto most = options.largestArguments
                  ? getShapes(*program, options, options.largestArguments)
                  : least;
  FUSION_TRY(most);
  Result<std::vector<ShapeRange>> ranges = getRanges(*program, *least, *most);
  FUSION_TRY(ranges);
  wanted.ranges = *ranges;
  if (options.exampleArguments) {
    auto example = getShapes(*program, options, options.exampleArguments);
    FUSION_TRY(example);
    for (auto [index, shape, range] : llvm::enumerate(*example, *ranges))
      if (!std::ranges::equal(range, shape, &SizeRange::contains))
        return makeError("the example of {} is outside its ranges",
                         nameArgument(program->getArgumentNames(), index));
    wanted.example = *example;
  }
  code = FusionStatusCompileError;
  return {};
}

Status Request::specialize(const void *source, size_t bytes,
                           const FusionCompileOptions *given) {
  FUSION_TRY(parse(source, bytes, given));
  code = FusionStatusInvalidArgument;
  auto shapes = getShapes(*program, options, options.arguments);
  FUSION_TRY(shapes);
  code = FusionStatusCompileError;
  Result<Program> fixed = program->specialize(*shapes);
  FUSION_TRY(fixed);
  program = std::move(*fixed);
  return {};
}

static std::optional<Tuning> getTuning(const FusionCompileOptions &options,
                                       const DevicePtr &device) {
  if (options.tune == 0 || device->getKind() == Device::Kind::Simulator)
    return std::nullopt;
  auto tell = [&options](const TuningResult &result) {
    if (std::string line = result.describe();
        options.onTuned && !result.isFromCache)
      options.onTuned(line.data(), line.size(), options.onTunedUser);
  };
  return Tuning{device, /*changesBits=*/options.tune == 2, /*onProgress=*/{},
                tell};
}

FusionStatus fusionCompile(const void *source, size_t bytes,
                           const FusionDevice *device,
                           const FusionCompileOptions *options,
                           FusionProgram **handle) {
  auto body = [&](FusionStatus &code) -> Status {
    FUSION_TRY(clearOutput(handle, "program"));
    FUSION_TRY(checkPresent(device, "device"));
    Request request{code};
    FUSION_TRY(request.parse(source, bytes, options));
    FUSION_TRY(request.readShapes());
    Result<Target> target = getTarget(*device->device);
    FUSION_TRY(target);
    request.wanted.tuning = getTuning(request.options, device->device);
    std::optional<std::string> cacheFolder;
    if (request.options.cacheFolder)
      cacheFolder = request.options.cacheFolder;
    auto compiled =
        compileToHandle(*request.program, request.wanted, *target, cacheFolder,
                        request.options.cancel, request.origin);
    if (!compiled && std::holds_alternative<GpuTarget>(*target)) {
      code = FusionStatusDeviceError;
      FUSION_TRY(KernelCompiler::getNvrtcVersion());
      code = FusionStatusCompileError;
    }
    FUSION_TRY(compiled);
    *handle = compiled->release();
    return {};
  };
  return enter(body, compileStackBytes);
}

FusionStatus fusionDescribeSource(const void *source, size_t bytes,
                                  const FusionCompileOptions *options,
                                  FusionTensorCallback onArgument, void *user) {
  auto body = [&](FusionStatus &code) -> Status {
    if (!onArgument)
      return Error{"onArgument is null"};
    Request request{code};
    FUSION_TRY(request.parse(source, bytes, options));
    for (const TensorType &type : request.program->getArgumentTypes()) {
      DLTensor tensor = describeAsDLTensor(type);
      onArgument(&tensor, user);
    }
    return {};
  };
  return enter(body, compileStackBytes);
}

FusionStatus fusionDescribeResults(const void *source, size_t bytes,
                                   const FusionCompileOptions *options,
                                   FusionTensorCallback onResult, void *user) {
  auto body = [&](FusionStatus &code) -> Status {
    if (!onResult)
      return Error{"onResult is null"};
    Request request{code};
    FUSION_TRY(request.specialize(source, bytes, options));
    for (mlir::Type result : request.program->getEntry().getResultTypes()) {
      TensorType type = convertTensorType(result);
      DLTensor tensor = describeAsDLTensor(type);
      onResult(&tensor, user);
    }
    return {};
  };
  return enter(body, compileStackBytes);
}

FusionStatus fusionSplitVjp(const void *source, size_t bytes,
                            const FusionCompileOptions *options,
                            const int64_t *wrt, size_t wrtCount,
                            FusionTextCallback onText,
                            FusionIndexCallback onResidual, void *user) {
  auto body = [&](FusionStatus &code) -> Status {
    if (!onText || !onResidual || (wrtCount > 0 && !wrt))
      return Error{"wrt, onText or onResidual is null"};
    Request request{code};
    FUSION_TRY(request.specialize(source, bytes, options));
    Result<SplitProgram> split = splitVjp(*request.program, {wrt, wrtCount});
    FUSION_TRY(split);
    onText(split->text.data(), split->text.size(), user);
    for (int64_t argument : split->residuals)
      onResidual(argument, user);
    return {};
  };
  return enter(body, compileStackBytes);
}

FusionStatus fusionEmitCuda(const void *source, size_t bytes,
                            const char *architecture,
                            const FusionCompileOptions *options,
                            FusionTextCallback onText, void *user) {
  auto body = [&](FusionStatus &code) -> Status {
    if (!onText)
      return Error{"onText is null"};
    FUSION_TRY(checkPresent(architecture, "architecture"));
    Result<GpuTarget> target = parseGpuTarget(architecture, /*smCount=*/0);
    FUSION_TRY(target);
    Request request{code};
    FUSION_TRY(request.parse(source, bytes, options));
    FUSION_TRY(request.readShapes());
    auto variants = request.program->specialize(
        {request.wanted.ranges, request.wanted.example, *target});
    FUSION_TRY(variants);
    Result<std::string> text =
        emitCuda(*variants, *target, request.wanted.options);
    FUSION_TRY(text);
    onText(text->data(), text->size(), user);
    return {};
  };
  return enter(body, compileStackBytes);
}

FusionStatus fusionGetReport(const FusionExecutable *handle,
                             const DLTensor *arguments, size_t argumentCount,
                             FusionTextCallback onText, void *user) {
  return enter([&](FusionStatus &) -> Status {
    FUSION_TRY(checkPresent(handle, "executable"));
    if (!onText)
      return Error{"onText is null"};
    if (argumentCount > 0)
      FUSION_TRY(checkPresent(arguments, "arguments"));
    const Device &device = handle->variants.front()->getDevice();
    Result<Target> target = getTarget(device);
    FUSION_TRY(target);
    RunFacts facts{std::string(toString(device.getKind())),
                   getArchitectureName(*target), device.getThreadCount()};
    facts.variant = handle->select({arguments, argumentCount});
    Plan plan = *handle->plans[facts.variant];
    if (CallSizes sizes; plan.sizes) {
      FUSION_TRY(sizes.bind(plan, {arguments, argumentCount}));
      plan = sizes.resolve();
      facts.variants = handle->plans.size();
    }
    std::string text = formatReport(plan, facts);
    onText(text.data(), text.size(), user);
    return {};
  });
}
