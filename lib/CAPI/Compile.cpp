#include "Compile.h"
#include "DLPack.h"
#include "Entry.h"

#include "fusion-c/Compiler.h"
#include "fusion/Jit/HostCode.h"
#include "fusion/Jit/KernelCompiler.h"

using namespace fusion;
using namespace fusion::capi;

Target capi::getTarget(const FusionDevice &device) {
  if (device.architecture == 0)
    return CpuTarget::getHost();
  return GpuTarget{device.architecture, device.smCount};
}

Result<std::unique_ptr<FusionProgram>>
capi::compileToHandle(const Program &program, const Target &target,
                      const std::optional<std::string> &cacheFolder) {
  // A library prints nothing, so a cache that can't be written goes unreported.
  KernelCompiler compiler(KernelCacheOptions{
      cacheFolder.value_or(KernelCacheOptions::getDefault().folder)});
  Result<Package> package = compilePackage(program, target, compiler);
  FUSION_TRY(package);
  Result<cpu::Code> code = linkHostCode(package->plans.front());
  FUSION_TRY(code);
  return std::make_unique<FusionProgram>(
      FusionProgram{std::move(*package), std::move(*code)});
}

static Result<std::vector<std::vector<int64_t>>>
getShapes(const Program &program, const FusionCompileOptions &options) {
  std::vector<TensorType> types = program.getArgumentTypes();
  std::vector<std::string> names = program.getArgumentNames();
  if (options.argumentCount > 0) {
    FUSION_TRY(checkPresent(options.arguments, "options->arguments"));
    if (options.argumentCount != types.size())
      return makeError("the options have {} arguments, but the program has {}",
                       options.argumentCount, types.size());
  }
  std::vector<std::vector<int64_t>> shapes;
  for (auto [index, type] : llvm::enumerate(types)) {
    if (options.argumentCount == 0 && llvm::is_contained(type.shape, -1))
      return makeError("{} is {}, so options->arguments must give its shape",
                       nameTensor(names, index), toString(type));
    DLTensor tensor =
        options.argumentCount > 0 ? options.arguments[index] : describe(type);
    if (Status status = checkType(tensor, type); !status)
      return makeError("{} {}", nameTensor(names, index),
                       status.error().message);
    shapes.emplace_back(tensor.shape, tensor.shape + tensor.ndim);
  }
  return shapes;
}

FusionStatus fusionCompile(const void *source, size_t bytes,
                           const FusionDevice *device,
                           const FusionCompileOptions *given,
                           FusionProgram **handle) {
  return enter([&](FusionStatus &code) -> Status {
    FUSION_TRY(clearOutput(handle, "program"));
    FUSION_TRY(checkPresent(source, "source"));
    FUSION_TRY(checkPresent(device, "device"));
    Result<FusionCompileOptions> options =
        given
            ? readStruct(given, "options",
                         FUSION_SIZE_THROUGH(FusionCompileOptions, cacheFolder))
            : FusionCompileOptions{};
    FUSION_TRY(options);

    code = FusionStatusCompileError;
    Result<Program> program =
        Program::parse({static_cast<const char *>(source), bytes},
                       options->sourceName ? options->sourceName : "<source>",
                       options->entry ? options->entry : "");
    FUSION_TRY(program);
    auto shapes = getShapes(*program, *options);
    if (!shapes) {
      code = FusionStatusInvalidArgument;
      return shapes.error();
    }
    FUSION_TRY(program->specialize(*shapes));
    std::optional<std::string> cacheFolder;
    if (options->cacheFolder)
      cacheFolder = options->cacheFolder;
    auto compiled = compileToHandle(*program, getTarget(*device), cacheFolder);
    FUSION_TRY(compiled);
    *handle = compiled->release();
    return {};
  });
}
