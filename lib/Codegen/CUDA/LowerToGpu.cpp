#include "../Launch.h"
#include "../Sweep.h"
#include "AttentionLoops.h"
#include "LoopNest.h"
#include "TileLoops.h"
#include "WidenArithmetic.h"
#include "fusion/Codegen/Cuda.h"
#include "fusion/Dialect/Attributes.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Schedule/Donation.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace fusion {
#define GEN_PASS_DEF_LOWERTOGPUPASS
#include "fusion/Codegen/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

/// Past this many instructions, a call adds little to a costly function.
static constexpr int64_t maxInlinedSize = 2560;

/// `name` as part of an identifier.
static std::string sanitize(StringRef name) {
  std::string identifier;
  for (char c : name.take_front(80))
    identifier += llvm::isAlnum(c) ? c : '_';
  return llvm::isAlpha(identifier[0]) ? identifier : "fused" + identifier;
}

static gpu::GPUFuncOp declareKernel(Emitter &e, StringRef stem,
                                    ValueRange tensors, int32_t threads,
                                    StringRef schedule) {
  std::string name = sanitize(stem) + "_kernel";
  auto function = e.make<gpu::GPUFuncOp>(
      name, e.getFunctionType(getBufferTypes(tensors), {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), e.getUnitAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{threads, 1, 1});
  function->setAttr(entryAttrName, e.getStringAttr(name));
  function->setAttr(scheduleAttrName, e.getStringAttr(schedule));
  return function;
}

namespace {
/// Builds the function for one `fusion.kernel`, and its launch.
class KernelLowering {
public:
  KernelLowering(KernelOp op, ArrayRef<ScheduledKernel> parts, GpuTarget target,
                 Overwrites overwrites, bool prefersNarrow)
      : op(op), parts(parts), target(target), overwrites(std::move(overwrites)),
        prefersNarrow(prefersNarrow),
        e(UnknownLoc::get(op.getContext()), op.getContext()) {
    getUsedValuesDefinedAbove(op.getParts(), inputs);
  }

  gpu::GPUFuncOp buildFunction();
  void replaceWithLaunch(SymbolRefAttr function);

private:
  bool needsWideIndices();
  gpu::GPUFuncOp declareFunction();
  Buffers nameBuffers(gpu::GPUFuncOp function);
  int64_t getThreads() const { return parts.front().getNeeds(target).threads; }

  KernelOp op;
  ArrayRef<ScheduledKernel> parts;
  GpuTarget target;
  Overwrites overwrites;
  bool prefersNarrow;
  SetVector<Value> inputs;
  Sizes scalars;
  SmallVector<Attribute> requirements;
  Emitter e;
};
} // namespace

/// If it says no, `requirements` keep all indices within 31 bits.
bool KernelLowering::needsWideIndices() {
  for (const ScheduledKernel &part : parts) {
    Size slack = INT32_MAX - part.getNeeds(target).largestIndex;
    if (slack.getMin() >= 0)
      continue;
    if (!prefersNarrow || slack.getMax() < 0) {
      requirements.clear();
      return true;
    }
    requirements.push_back(
        RequirementAttr::get(op.getContext(), slack, narrowIndicesReason));
  }
  return false;
}

gpu::GPUFuncOp KernelLowering::declareFunction() {
  auto tensors = llvm::to_vector(inputs);
  llvm::append_range(tensors, op.getResults());
  gpu::GPUFuncOp function = declareKernel(
      e, op.getName(), tensors, getThreads(),
      llvm::join(
          llvm::map_range(parts, std::mem_fn(&ScheduledKernel::describe)),
          "; "));
  if (needsWideIndices())
    function->setAttr(wideIndicesAttrName, e.getUnitAttr());
  if (llvm::any_of(parts, [](const ScheduledKernel &part) {
        return part.codeSize > maxInlinedSize;
      }))
    function->setAttr(callsFunctionsAttrName, e.getUnitAttr());
  if (int64_t cluster = parts.front().getNeeds(target).cluster; cluster > 1)
    function->setAttr(clusterAttrName, e.getI64IntegerAttr(cluster));
  int64_t residentBlocks = parts.back().getNeeds(target).residentBlocks;
  // Tiny parts that go ahead of a large one fit whatever it is bound to.
  for (const ScheduledKernel &part : parts)
    if (256 * part.cost.bytes >= parts.back().cost.bytes)
      residentBlocks =
          std::min(residentBlocks, part.getNeeds(target).residentBlocks);
  if (residentBlocks > 0)
    function->setAttr(residentBlocksAttrName,
                      e.getI64IntegerAttr(residentBlocks));
  return function;
}

Buffers KernelLowering::nameBuffers(gpu::GPUFuncOp function) {
  Buffers buffers;
  unsigned next = 0;
  auto bind = [&](Value tensor, const Twine &name) {
    buffers[tensor] = e.named(name, function.getArgument(next++));
  };
  for (Value input : inputs)
    bind(input, getValueName(input).empty() ? "in" : getValueName(input));
  for (OpResult result : op->getResults()) {
    StringRef name = getValueName(getYielded(result));
    bind(getYielded(result), name + (name.empty() ? "out" : "_out"));
    // Two restricted pointers may not reach the same bytes, so an update in
    // place reads through the result's.
    if (Value storage = overwrites.lookup(getYielded(result)))
      for (Value input : inputs)
        if (getStorage(input) == storage)
          buffers[input] = buffers.lookup(getYielded(result));
  }
  return buffers;
}

gpu::GPUFuncOp KernelLowering::buildFunction() {
  gpu::GPUFuncOp function = declareFunction();
  Buffers buffers = nameBuffers(function);
  Parameters parameters(function, inputs.size() + op.getNumResults(),
                        e.getI64Type());
  e.parameters = &parameters;
  auto rowCounts = llvm::map_to_vector(parts, [&](const ScheduledKernel &part) {
    return part.sumsProducts() ? Value()
                               : parameters.add(part.form.rows, "row_count");
  });
  e.setInsertionPointToStart(&function.front());
  // Static arrays add up, but the parts' blocks can share dynamic memory.
  // A dot's buffers overlap.
  int64_t staticBytes = 0, dynamicBytes = 0;
  for (const ScheduledKernel &part : parts) {
    staticBytes += part.getNeeds(target).sharedBytes;
    dynamicBytes = std::max(dynamicBytes, part.getNeeds(target).sharedBytes);
  }
  bool isDynamic =
      staticBytes > maxSharedBytes ||
      llvm::any_of(parts, std::mem_fn(&ScheduledKernel::sumsProducts));
  if (isDynamic)
    function->setAttr(dynamicSharedAttrName, e.getI64IntegerAttr(dynamicBytes));
  ThreadBlock block(e, function, getThreads(), isDynamic);
  Value index = e.make<gpu::BlockIdOp>(gpu::Dimension::x);

  Size begin = 0;
  for (auto [part, rowCount] : llvm::zip_equal(parts, rowCounts)) {
    Size blocks = part.getBlocks();
    cuda::GridPosition grid{index, e.make<gpu::GridDimOp>(gpu::Dimension::x)};
    Value isMine;
    if (parts.size() > 1) {
      // For earlier blocks, the difference wraps around.
      grid = {e.createOrFold<arith::SubIOp>(index, e.size(begin)),
              e.size(blocks)};
      isMine = e.isBelow(e.named("block", grid.block), grid.blocks);
    }
    e.when(isMine, [&] {
      if (const auto *tiling = std::get_if<GpuTiling>(&part.schedule))
        return cuda::buildTileLoops(
            e, block, parameters.generalizeMatrices(*tiling, sectorBytes),
            buffers, grid.block);
      if (const auto *tiling = std::get_if<GpuAttentionTiling>(&part.schedule))
        return cuda::buildAttentionLoops(e, block, *tiling, buffers,
                                         grid.block);
      grid.rows = e.named("rows", e.toIndex(rowCount));
      const auto &schedule = std::get<GpuSchedule>(part.schedule);
      int64_t alignment =
          schedule.staged.empty() ? schedule.lanes : sectorBytes;
      cuda::LoopNest(e, block, parameters.generalize(part.form, alignment),
                     schedule, buffers, grid)
          .build();
    });
    begin += blocks;
  }
  e.make<gpu::ReturnOp>();
  scalars = parameters.getValues();
  widenArithmetic(function);
  return function;
}

void KernelLowering::replaceWithLaunch(SymbolRefAttr function) {
  Sizes sizes{0, getThreads()};
  for (const ScheduledKernel &part : parts)
    sizes.front() += part.getBlocks();
  sizes.append(scalars);
  auto yielded = llvm::map_to_vector(op->getResults(), getYielded);
  auto names = llvm::map_to_vector(yielded, getValueName);
  LaunchOp launch =
      createLaunch(op, withValueNames(op.getLoc(), names), function,
                   inputs.getArrayRef(), op.getResultTypes(), sizes);
  markOverwrites(launch, yielded, overwrites);
  if (!requirements.empty())
    launch->setDiscardableAttr(FusionDialect::requiresAttrName,
                               e.getArrayAttr(requirements));
  op->replaceAllUsesWith(launch);
  op.erase();
}

static void lowerSweep(SweepOpInterface op, const Target &target,
                       SymbolTable &functions) {
  SweepSchedule s(op, target);
  SmallVector<Value> tensors = getTensors(op);
  Emitter e(UnknownLoc::get(op.getContext()), op.getContext());
  gpu::GPUFuncOp function = declareKernel(
      e, getSourceOpName(op), tensors, s.threads.getConstant(), s.describe());
  if (llvm::any_of(tensors, [](Value tensor) {
        return countOf(tensor).getMax() > INT32_MAX;
      }))
    function->setAttr(wideIndicesAttrName, e.getUnitAttr());
  SmallVector<Value> buffers;
  for (auto [tensor, buffer] : llvm::zip(tensors, function.getArguments())) {
    StringRef name = getValueName(tensor);
    buffers.push_back(e.named(tensor == op->getResult(0) ? "out"
                              : name.empty()             ? "in"
                                                         : name,
                              buffer));
  }

  Parameters parameters(function, tensors.size(), e.getI64Type());
  e.parameters = &parameters;
  e.setInsertionPointToStart(&function.front());
  Value block = e.make<gpu::BlockIdOp>(gpu::Dimension::x);
  Value thread = e.make<gpu::ThreadIdOp>(gpu::Dimension::x);
  SweepPosition at{e.named(
      "line", e.multiplyAdd(e.divide(block, s.owners), s.threads, thread))};
  at.owner = e.named("owner", e.remainder(block, s.owners));
  e.when(e.isBelow(at.slot, e.size(s.getSlots())),
         [&] { buildSweep(e, op, s, buffers, at); });
  e.make<gpu::ReturnOp>();
  widenArithmetic(function);

  Sizes sizes{s.blocks, s.threads};
  sizes.append(parameters.getValues());
  replaceWithLaunch(op, function, functions, sizes);
}

static LogicalResult lower(func::FuncOp function, const Target &target,
                           SymbolTable &functions, bool prefersNarrow) {
  if (!std::holds_alternative<GpuTarget>(target))
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " is compiled for a CPU; run --fusion-lower-to-cpu";
  OverwritePlanner planner(function);
  for (KernelOp op : llvm::make_early_inc_range(function.getOps<KernelOp>())) {
    auto parts = ScheduledKernel::forParts(op, target);
    if (failed(parts))
      return failure();
    FailureOr<Overwrites> overwrites = planner.plan(op, *parts);
    if (failed(overwrites))
      return failure();
    KernelLowering lowering(op, *parts, std::get<GpuTarget>(target),
                            std::move(*overwrites), prefersNarrow);
    StringAttr name = functions.insert(lowering.buildFunction());
    lowering.replaceWithLaunch(
        SymbolRefAttr::get(SymbolTable::getSymbolName(functions.getOp()),
                           FlatSymbolRefAttr::get(name)));
  }
  for (auto op :
       llvm::make_early_inc_range(function.getOps<SweepOpInterface>()))
    lowerSweep(op, target, functions);
  return success();
}

namespace {
struct LowerToGpuPass : fusion::impl::LowerToGpuPassBase<LowerToGpuPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    OpBuilder builder(&getContext());
    auto container =
        gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
    SymbolTable(module).insert(container);
    SymbolTable functions(container);
    for (auto function : module.getOps<func::FuncOp>()) {
      FailureOr<Target> target = resolveTarget(function, arch, smCount);
      if (failed(target) ||
          failed(lower(function, *target, functions, narrowIndices)))
        return signalPassFailure();
    }
    eraseRedundantOps(container);
  }
};
} // namespace
