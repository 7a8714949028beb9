#include "ProgramCache.h"

#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/CallSizes.h"

#include <dlfcn.h>
#include <sys/stat.h>

using namespace fusion;

/// So many variants of a program are kept. An example may need any of them.
static constexpr int keptVariants = 16;

/// The library's file, as it is on loading: an upgrade may replace it later.
static const std::optional<struct stat> ownFile = []() noexcept {
  Dl_info symbol{};
  std::optional<struct stat> file(std::in_place);
  if (!dladdr(&ownFile, &symbol) || stat(symbol.dli_fname, &*file) != 0)
    file.reset();
  return file;
}();

static std::string describe(const Target &target) {
  if (const auto *cpu = std::get_if<CpuTarget>(&target))
    return fmt::format("{} {} {}", cpu->architecture, cpu->processor,
                       cpu->features);
  Result<std::string> nvrtc = KernelCompiler::getNvrtcVersion();
  return fmt::format("{} {} {}", getArchitectureName(target),
                     std::get<GpuTarget>(target).getSmCount(),
                     nvrtc ? *nvrtc : "");
}

static std::string describe(const CompileRequest &request) {
  const auto &[dots, isBatchInvariant, isUnfused] = request.options;
  std::string text = fmt::format("{} {} {} {}", dots, isBatchInvariant,
                                 isUnfused, request.example.has_value());
  for (const ShapeRange &shape : request.ranges) {
    for (const SizeRange &range : shape)
      text += fmt::format(" {}..{}", range.min, range.max);
    text += ',';
  }
  return text;
}

static bool serves(const Package &package, const CompileRequest &request) {
  const Plan &plan = package.plans.front();
  return !request.example || !plan.sizes ||
         CallSizes().bind(plan, describeArguments(plan, *request.example));
}

Result<Package> capi::recallOrCompile(llvm::ArrayRef<llvm::StringRef> origin,
                                      const Program &program,
                                      const CompileRequest &request,
                                      const Target &target,
                                      KernelCompiler &compiler) {
  if (origin.empty() || request.tuning || !ownFile)
    return compile(program, request, target, compiler);
  std::string settings = fmt::format(
      "program {} {} {}.{} {} {}", ownFile->st_ino, ownFile->st_size,
      ownFile->st_mtim.tv_sec, ownFile->st_mtim.tv_nsec, describe(target),
      describe(request));
  for (int place = 0; place < keptVariants; ++place) {
    std::string number = std::to_string(place);
    llvm::SmallVector<llvm::StringRef> key{settings, number};
    llvm::append_range(key, origin);
    Result<Package> package = readPackage(compiler.recall(key).value_or(""));
    if (package && !serves(*package, request))
      continue;
    if (package)
      return package;
    package = compile(program, request, target, compiler);
    FUSION_TRY(package);
    if (Result<std::string> bytes = writePackage(*package))
      compiler.remember(key, *bytes);
    return package;
  }
  return compile(program, request, target, compiler);
}
