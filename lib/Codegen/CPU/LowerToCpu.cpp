#include "../Launch.h"
#include "LoopNest.h"
#include "fusion/Codegen/Passes.h"
#include "fusion/Dialect/Attributes.h"
#include "fusion/Schedule/Donation.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace fusion {
#define GEN_PASS_DEF_LOWERTOCPUPASS
#include "fusion/Codegen/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

/// A smaller result may still be in the cache when it is read.
static constexpr int64_t bypassBytes = 4 << 20;

/// Marks the stores to large results that fill whole cache lines, alone or with
/// those that follow, as non-temporal. That spares reading each line first.
static void bypassCache(const KernelForm &form, const CpuSchedule &schedule,
                        const Buffers &buffers) {
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    if (store.level != Level::Element || bytesOf(store.result) < bypassBytes)
      continue;
    int64_t size = getByteSize(elementTypeOf(store.result));
    bool isInLongRuns =
        !schedule.findStaged(/*isStore=*/true, id) &&
        (form.columns == 1 ||
         (form.laneAxis == Variable::Column && form.columns * size >= 1024));
    for (Operation *user : buffers.at(store.result).getUsers())
      if (auto op = dyn_cast<vector::StoreOp>(user))
        op.setNontemporal(op.getVectorType().getNumElements() * size >=
                          (isInLongRuns ? 16 : cacheLineBytes));
  }
}

/// A function of `tensors`, and then of the scalars in a `Share`.
static func::FuncOp buildFunction(StringRef name, ArrayRef<Value> tensors,
                                  const KernelForm &form,
                                  const CpuSchedule &schedule) {
  MLIRContext *context = tensors.front().getContext();
  Emitter e(UnknownLoc::get(context), context);
  auto types = llvm::map_to_vector(tensors, [](Value tensor) -> Type {
    return MemRefType::get(ShapedType::kDynamic,
                           getStorageType(elementTypeOf(tensor)));
  });
  types.append(4, e.getIndexType());
  auto function = e.make<func::FuncOp>((name + "_kernel").str(),
                                       e.getFunctionType(types, {}));
  function->setAttr(scheduleAttrName, e.getStringAttr(schedule.describe(form)));
  Block *body = function.addEntryBlock();
  e.setInsertionPointToStart(body);

  Buffers buffers;
  for (auto [tensor, memory] : llvm::zip(tensors, body->getArguments()))
    buffers[tensor] = memory;
  ValueRange scalars = body->getArguments().take_back(4);
  cpu::buildLoopNest(e, form, schedule, buffers,
                     {scalars[0], scalars[1], scalars[2], scalars[3]});
  e.make<func::ReturnOp>();
  if (schedule.bypassesCache)
    bypassCache(form, schedule, buffers);

  // In a loop, an alloca would take more of the stack in each turn.
  SmallVector<memref::AllocaOp> allocas;
  function.walk([&](memref::AllocaOp op) { allocas.push_back(op); });
  for (memref::AllocaOp op : llvm::reverse(allocas))
    if (op != &body->front())
      op->moveBefore(&body->front());
  eraseRedundantOps(function);
  return function;
}

/// Puts a launch of `part` before its kernel.
static LaunchOp lowerPart(KernelOp op, Region &part,
                          const ScheduledKernel &kernel,
                          SymbolTable &functions) {
  const auto &schedule = std::get<CpuSchedule>(kernel.schedule);
  SetVector<Value> inputs;
  getUsedValuesDefinedAbove(part, inputs);
  ValueRange results = part.front().getTerminator()->getOperands();
  auto tensors = llvm::to_vector(inputs);
  llvm::append_range(tensors, results);
  StringAttr name = functions.insert(
      buildFunction(op.getName(), tensors, kernel.form, schedule));

  OpBuilder builder(op);
  auto symbol =
      SymbolRefAttr::get(SymbolTable::getSymbolName(functions.getOp()),
                         FlatSymbolRefAttr::get(name));
  int64_t scalars[] = {kernel.form.rows, schedule.blockRows, 0,
                       schedule.getBlocks()};
  auto launch = LaunchOp::create(
      builder, op.getLoc(), results.getTypes(), symbol, inputs.getArrayRef(),
      schedule.getBlocks(), schedule.maxThreads, scalars);
  inheritAttributes(launch, op);
  return launch;
}

static LogicalResult lower(func::FuncOp function, const Target &target,
                           SymbolTable &functions) {
  if (!std::holds_alternative<CpuTarget>(target))
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " is compiled for a GPU; run --fusion-lower-to-gpu";
  for (KernelOp op : llvm::make_early_inc_range(function.getOps<KernelOp>())) {
    auto kernels = ScheduledKernel::forParts(op, target);
    if (failed(kernels) || failed(verifyDonations(op, *kernels)))
      return failure();
    SmallVector<Value> results;
    for (auto [part, kernel] : llvm::zip_equal(op.getParts(), *kernels))
      llvm::append_range(results,
                         lowerPart(op, part, kernel, functions).getResults());
    op->replaceAllUsesWith(results);
    op.erase();
  }
  return success();
}

namespace {
struct LowerToCpuPass : fusion::impl::LowerToCpuPassBase<LowerToCpuPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto container = ModuleOp::create(module.getLoc(), "kernels");
    SymbolTable(module).insert(container);
    SymbolTable functions(container);
    for (auto function : module.getOps<func::FuncOp>()) {
      FailureOr<Target> target =
          resolveTarget(function, arch, smCount, "native");
      if (failed(target) || failed(lower(function, *target, functions)))
        return signalPassFailure();
    }
  }
};
} // namespace
