// A host compiler with an op of its own, which Fusion differentiates and fuses.

#include <fusion/Fusion.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <cstdio>

using namespace mlir;
using fusion::Expr;

//===----------------------------------------------------------------------===//
// The host's dialect
//===----------------------------------------------------------------------===//

#include "HostDialect.h.inc"
#define GET_OP_CLASSES
#include "HostOps.h.inc"

#include "HostDialect.cpp.inc"
#define GET_OP_CLASSES
#include "HostOps.cpp.inc"

void host::HostDialect::initialize() { addOperations<SoftsignOp>(); }

SmallVector<Value> host::SoftsignOp::decompose(fusion::ExprBuilder &b) {
  Expr x = b.widen(getX());
  return {(x / (1.0 + abs(x))).roundLike(getY())};
}

// The decomposition's own derivative would cancel for a large x.
LogicalResult host::SoftsignOp::differentiate(fusion::Pullback &p) {
  Expr divisor = 1.0 + abs(p.widen(getX()));
  Expr dy = p.widen(p.cotangent(getY()));
  p.accumulate(getX(), dy / (divisor * divisor));
  return success();
}

//===----------------------------------------------------------------------===//
// Compiling and running
//===----------------------------------------------------------------------===//

/// `@main` returns the sum of softsign(x), and its gradient.
static OwningOpRef<ModuleOp> buildModule(MLIRContext &context) {
  ImplicitLocOpBuilder b(FileLineColLoc::get(&context, "model.host", 1, 1),
                         &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
  Type vector = RankedTensorType::get({ShapedType::kDynamic}, b.getF32Type());
  Type scalar = RankedTensorType::get({}, b.getF32Type());
  auto addFunction = [&](StringRef name, TypeRange results) {
    b.setInsertionPointToEnd(module->getBody());
    auto function =
        func::FuncOp::create(b, name, b.getFunctionType(vector, results));
    b.setInsertionPointToEnd(function.addEntryBlock());
    return function.getArgument(0);
  };

  Value y = host::SoftsignOp::create(b, addFunction("loss", scalar));
  Value sum = fusion::ReduceOp::create(b, scalar, fusion::ReduceKind::Sum, y,
                                       /*axes=*/ArrayRef<int64_t>{0});
  func::ReturnOp::create(b, sum);

  SmallVector<Type> results = {scalar, vector};
  Value x = addFunction("main", results);
  auto vjp = fusion::VjpOp::create(b, results, "loss", x,
                                   /*cotangents=*/ValueRange(),
                                   /*wrt=*/ArrayRef<int64_t>{0});
  func::ReturnOp::create(b, vjp.getResults());
  return module;
}

static void check(FusionStatus status) {
  if (status == FusionStatusOk)
    return;
  std::fprintf(stderr, "%s\n", fusionGetLastError());
  std::exit(EXIT_FAILURE);
}

static void runOnCpu(const fusion::CompiledProgram &program) {
  FusionDeviceOptions options{.structSize = sizeof(options)};
  FusionDevice *cpu = nullptr;
  FusionExecutable *executable = nullptr;
  check(fusionDeviceOpen(&options, &cpu));
  check(fusionPrepare(program.getHandle(), cpu, &executable));

  float x[] = {-3, 0, 1, 4}, sum = 0, dx[4];
  int64_t size = 4;
  auto describe = [&](float *data, int rank) {
    return DLTensor{data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, &size};
  };
  DLTensor argument = describe(x, 1);
  DLTensor results[] = {describe(&sum, 0), describe(dx, 1)};
  FusionCall call{sizeof(call), &argument, 1, results, 2};
  check(fusionGetWorkspaceSize(executable, &call, &call.workspaceBytes));
  std::vector<std::byte> workspace(call.workspaceBytes);
  call.workspace = workspace.data();
  check(fusionRun(executable, &call));
  std::printf("sum %.4f, gradient %.4f %.4f %.4f %.4f\n", sum, dx[0], dx[1],
              dx[2], dx[3]);

  fusionExecutableDestroy(executable);
  fusionDeviceDestroy(cpu);
}

static void printLaunches(const fusion::CompiledProgram &program) {
  fusion::LaunchList list = llvm::ExitOnError()(program.getLaunches());
  for (const fusion::Launch &launch : list.launches)
    std::printf("launch %u x %u threads, %zu buffers, a cubin of %zu bytes\n",
                launch.blocks, launch.threads, launch.buffers.size(),
                launch.cubin.size());
}

int main() {
  DialectRegistry registry;
  fusion::registerDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<host::HostDialect, fusion::FusionDialect,
                      func::FuncDialect>();
  OwningOpRef<ModuleOp> module = buildModule(context);

  // The context's handlers hear of any error. By default they print it.
  auto forCpu =
      fusion::compile(*module, {.shapes = {{4}}, .architecture = "native"});
  auto forGpu = fusion::compile(
      *module, {.shapes = {{1 << 20}}, .architecture = "sm_90"});
  if (failed(forCpu) || failed(forGpu))
    return EXIT_FAILURE;
  runOnCpu(*forCpu);
  printLaunches(*forGpu);
  return EXIT_SUCCESS;
}
