// mlir-opt with our dialect and passes. It reads and writes files as our other
// tools do, so a run that fails leaves an existing output as it was.

#include "../Failures.h"
#include "../Tools.h"

#include "fusion/Compiler/Pipeline.h"
#include "fusion/Compiler/Source.h"
#include "fusion/Compiler/TrialRead.h"
#include "fusion/Support/Files.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/ToolUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;

static LogicalResult report(const fusion::Error &error) {
  llvm::errs() << error.message << "\n";
  return failure();
}

/// Parses and prints as `config` would, but on one thread and with no pass.
static fusion::Status rehearse(llvm::MemoryBufferRef source,
                               const DialectRegistry &registry,
                               const MlirOptMainConfig &config) {
  auto readPart = [&](std::unique_ptr<llvm::MemoryBuffer> part,
                      raw_ostream &out) {
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
    if (auto module = parseSourceString<ModuleOp>(
            part->getBuffer(), {&context, config.shouldVerifyOnParsing()}))
      module->print(out);
    return success();
  };
  return fusion::tryReadingInChild(source, [&] {
    (void)splitAndProcessBuffer(llvm::MemoryBuffer::getMemBuffer(source),
                                readPart, llvm::nulls(),
                                config.inputSplitMarker());
  });
}

static LogicalResult run(const std::string &input, const std::string &output,
                         DialectRegistry &registry,
                         const MlirOptMainConfig &config) {
  auto file = fusion::readSourceFile(input);
  if (!file)
    return report(file.error());
  auto source = fusion::prepareSource((*file)->getBuffer(),
                                      (*file)->getBufferIdentifier());
  if (!source)
    return report(source.error());
  if (fusion::Status read = rehearse(**source, registry, config); !read)
    return report(read.error());
  if (output == "-")
    return MlirOptMain(llvm::outs(), std::move(*source), registry, config);

  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed(MlirOptMain(stream, std::move(*source), registry, config)))
    return failure();
  fusion::Status written = fusion::writeFileAtomically(output, text);
  return written ? success() : report(written.error());
}

int fusion::runFusionOpt(int argc, char **argv) {
  fusion::blockWriteSignals();
  DialectRegistry registry;
  fusion::registerDialects(registry);
  func::registerInlinerExtension(registry);
  fusion::registerPasses();
  registerTransformsPasses();
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs Fusion's passes\n", registry);
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM init(argc, argv);
  fusion::exitWhenOutOfMemory();
  LogicalResult result = run(input, output, registry, config);
  fusion::Status flushed = fusion::flushStandardOutput();
  return asMainReturnCode(flushed ? result : report(flushed.error()));
}
