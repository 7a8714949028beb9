#include "../Launch.h"
#include "../Sweep.h"
#include "AttentionLoops.h"
#include "Expansions.h"
#include "LoopNest.h"
#include "Tile.h"
#include "TileLoops.h"
#include "fusion/Codegen/Passes.h"
#include "fusion/Dialect/Attributes.h"
#include "fusion/Dialect/Provenance.h"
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

/// Whether the kernel reads the buffer that it writes `result` to. Its lines
/// are then in the cache already, and a non-temporal store would have to evict
/// them.
static bool isUpdate(Value result, const KernelForm &form,
                     const Overwrites &overwrites) {
  Value storage = overwrites.lookup(result);
  return storage && llvm::any_of(form.nodes, [&](const Node &node) {
           return node.isPerElement && getStorage(node.value) == storage;
         });
}

/// Marks the stores to large results that fill whole cache lines, alone or with
/// those that follow, as non-temporal. That spares reading each line first.
static void bypassCache(const KernelForm &form, const CpuSchedule &schedule,
                        const Buffers &buffers, const Overwrites &overwrites) {
  for (auto [id, store] : llvm::enumerate(form.stores)) {
    if (store.level != Level::Element ||
        bytesOf(store.result).getMax() < bypassBytes ||
        isUpdate(store.result, form, overwrites))
      continue;
    int64_t size = getByteSize(elementTypeOf(store.result));
    bool isInLongRuns =
        !schedule.findStaged(/*isStore=*/true, id) &&
        (form.columns == 1 || (form.laneAxis == Variable::Column &&
                               (form.columns * size).getEstimate() >= 1024));
    for (Operation *user : buffers.at(store.result).getUsers())
      if (auto op = dyn_cast<vector::StoreOp>(user))
        op.setNontemporal(op.getVectorType().getNumElements() * size >=
                          (isInLongRuns ? 16 : cacheLineBytes));
  }
}

/// Where only some sizes are large, a parameter says whether a run's are.
static void bypassOnlyIfLarge(func::FuncOp function, const KernelForm &form,
                              const CpuSchedule &schedule,
                              Parameters &parameters) {
  Size caches = (form.getCount() * schedule.elementBytes)
                    .floorDiv(CpuSchedule::cacheBytes);
  if (!caches.isStatic() && caches.getMin() == 0)
    function->setAttr(
        cpu::bypassArgumentAttrName,
        Builder(function).getIndexAttr(
            cast<BlockArgument>(parameters.add(caches, "")).getArgNumber()));
}

/// Starts a function of `tensors`, and of the range of blocks that it runs.
static func::FuncOp beginFunction(Emitter &e, StringRef name,
                                  ValueRange tensors, StringRef schedule) {
  SmallVector<Type> types = getBufferTypes(tensors);
  types.append(2, e.getIndexType());
  auto function = e.make<func::FuncOp>((name + "_kernel").str(),
                                       e.getFunctionType(types, {}));
  function->setAttr(scheduleAttrName, e.getStringAttr(schedule));
  e.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

/// In a loop, an alloca would take more of the stack in each turn.
static void hoistAllocas(func::FuncOp function) {
  SmallVector<memref::AllocaOp> allocas;
  function.walk([&](memref::AllocaOp op) { allocas.push_back(op); });
  for (memref::AllocaOp op : llvm::reverse(allocas))
    if (op != &function.front().front())
      op->moveBefore(&function.front().front());
}

static void buildLoops(Emitter &e, func::FuncOp function,
                       const KernelForm &form, const CpuSchedule &schedule,
                       const Buffers &buffers, const Overwrites &overwrites,
                       cpu::Share share) {
  Parameters &parameters = *e.parameters;
  share.rows = parameters.add(form.rows, "");
  share.blockRows = parameters.add(schedule.blockRows, "");
  cpu::buildLoopNest(e, parameters.generalize(form, /*alignment=*/1), schedule,
                     buffers, share);
  if (schedule.bypassesCache) {
    bypassCache(form, schedule, buffers, overwrites);
    bypassOnlyIfLarge(function, form, schedule, parameters);
  }
}

/// A function of `tensors`. `sizes` become those of its launch.
static func::FuncOp buildFunction(StringRef name, ArrayRef<Value> tensors,
                                  const ScheduledKernel &kernel,
                                  const Overwrites &overwrites, Sizes &sizes) {
  MLIRContext *context = tensors.front().getContext();
  Emitter e(UnknownLoc::get(context), context);
  e.narrowsDivisions = true;
  func::FuncOp function = beginFunction(e, name, tensors, kernel.describe());
  Block *body = &function.front();

  Buffers buffers;
  for (auto [tensor, memory] : llvm::zip(tensors, body->getArguments()))
    buffers[tensor] = memory;
  Parameters parameters(function, tensors.size(), e.getIndexType());
  e.parameters = &parameters;
  ValueRange blocks = body->getArguments().take_back(2);
  cpu::Share share{.firstBlock = blocks[0], .endBlock = blocks[1]};
  if (const auto *tiling = std::get_if<CpuTiling>(&kernel.schedule)) {
    cpu::buildTileLoops(e,
                        parameters.generalizeMatrices(*tiling, /*alignment=*/1),
                        buffers, share.firstBlock, share.endBlock);
    sizes = {kernel.getBlocks(), tiling->getThreads()};
  } else if (const auto *s =
                 std::get_if<CpuAttentionTiling>(&kernel.schedule)) {
    cpu::buildAttentionLoops(e, *s, buffers, share.firstBlock, share.endBlock);
    sizes = {kernel.getBlocks(), s->getThreads()};
  } else {
    const auto &schedule = std::get<CpuSchedule>(kernel.schedule);
    buildLoops(e, function, kernel.form, schedule, buffers, overwrites, share);
    sizes = {kernel.getBlocks(), schedule.getThreads(kernel.form)};
  }
  e.make<func::ReturnOp>();
  sizes.append(parameters.getValues());
  sizes.append({0, kernel.getBlocks()});

  hoistAllocas(function);
  eraseRedundantOps(function);
  return function;
}

/// Puts a launch of `part` before its kernel.
static LaunchOp lowerPart(KernelOp op, Region &part,
                          const ScheduledKernel &kernel,
                          const Overwrites &overwrites,
                          SymbolTable &functions) {
  SetVector<Value> inputs;
  getUsedValuesDefinedAbove(part, inputs);
  ValueRange results = part.front().getTerminator()->getOperands();
  auto tensors = llvm::to_vector(inputs);
  llvm::append_range(tensors, results);
  Sizes sizes;
  StringAttr name = functions.insert(
      buildFunction(op.getName(), tensors, kernel, overwrites, sizes));

  auto symbol =
      SymbolRefAttr::get(SymbolTable::getSymbolName(functions.getOp()),
                         FlatSymbolRefAttr::get(name));
  LaunchOp launch = createLaunch(op, op.getLoc(), symbol, inputs.getArrayRef(),
                                 results.getTypes(), sizes);
  markOverwrites(launch, results, overwrites);
  return launch;
}

static void lowerSweep(SweepOpInterface op, const Target &target,
                       SymbolTable &functions) {
  SweepSchedule s(op, target);
  SmallVector<Value> tensors = getTensors(op);
  Emitter e(UnknownLoc::get(op.getContext()), op.getContext());
  func::FuncOp function =
      beginFunction(e, getSourceOpName(op), tensors, s.describe());
  SmallVector<Value> arguments(function.getArguments());
  Parameters parameters(function, tensors.size(), e.getIndexType());
  e.parameters = &parameters;
  e.loop("block", arguments.end()[-2], arguments.back(), e.index(1),
         [&](Value slot) {
           if (s.inner.isMultipleOf(s.lanes))
             return buildSweep(e, op, s, arguments, {slot});
           Value place = e.remainder(slot, s.getInnerSlots());
           Value whole = e.size(s.inner.floorDiv(s.lanes));
           e.when(e.isBelow(place, whole),
                  [&] { buildSweep(e, op, s, arguments, {slot}); });
           e.when(e.compare(arith::CmpIPredicate::eq, place, whole), [&] {
             Value mask =
                 cpu::createMask(e, e.size(s.inner.mod(s.lanes)), s.lanes);
             buildSweep(e, op, s, arguments, {.slot = slot, .laneMask = mask});
           });
         });
  e.make<func::ReturnOp>();
  hoistAllocas(function);
  eraseRedundantOps(function);

  Sizes sizes{s.blocks, s.threads};
  sizes.append(parameters.getValues());
  sizes.append({0, s.blocks});
  replaceWithLaunch(op, function, functions, sizes);
}

static LogicalResult lower(func::FuncOp function, const Target &target,
                           SymbolTable &functions) {
  if (!std::holds_alternative<CpuTarget>(target))
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " is compiled for a GPU; run --fusion-lower-to-gpu";
  OverwritePlanner planner(function);
  for (KernelOp op : llvm::make_early_inc_range(function.getOps<KernelOp>())) {
    auto kernels = ScheduledKernel::forParts(op, target);
    if (failed(kernels))
      return failure();
    FailureOr<Overwrites> overwrites = planner.plan(op, *kernels);
    if (failed(overwrites))
      return failure();
    SmallVector<Value> results;
    for (auto [part, kernel] : llvm::zip_equal(op.getParts(), *kernels))
      llvm::append_range(
          results,
          lowerPart(op, part, kernel, *overwrites, functions).getResults());
    op->replaceAllUsesWith(results);
    op.erase();
  }
  for (auto op :
       llvm::make_early_inc_range(function.getOps<SweepOpInterface>()))
    lowerSweep(op, target, functions);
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
