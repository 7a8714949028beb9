#include "../Launch.h"
#include "LoopNest.h"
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

namespace {
/// Builds the function for one `fusion.kernel`, and its launch.
class KernelLowering {
public:
  KernelLowering(KernelOp op, ArrayRef<ScheduledKernel> parts)
      : op(op), parts(parts),
        e(UnknownLoc::get(op.getContext()), op.getContext()) {
    getUsedValuesDefinedAbove(op.getParts(), inputs);
  }

  gpu::GPUFuncOp buildFunction();
  void replaceWithLaunch(SymbolRefAttr function);

private:
  gpu::GPUFuncOp declareFunction();
  Buffers nameBuffers(gpu::GPUFuncOp function);
  int64_t getThreads() const {
    return parts.front().getGpuSchedule().getThreads();
  }

  KernelOp op;
  ArrayRef<ScheduledKernel> parts;
  SetVector<Value> inputs;
  Emitter e;
};
} // namespace

gpu::GPUFuncOp KernelLowering::declareFunction() {
  SmallVector<Type> types;
  for (Value tensor : llvm::concat<Value>(ValueRange(inputs.getArrayRef()),
                                          ValueRange(op.getResults())))
    types.push_back(MemRefType::get(ShapedType::kDynamic,
                                    getStorageType(elementTypeOf(tensor))));
  types.append(parts.size(), e.getI64Type());

  std::string name = sanitize(op.getName()) + "_kernel";
  auto function = e.make<gpu::GPUFuncOp>(name, e.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), e.getUnitAttr());
  function.setKnownBlockSize(ArrayRef<int32_t>{int32_t(getThreads()), 1, 1});
  function->setAttr(entryAttrName, e.getStringAttr(name));
  function->setAttr(
      scheduleAttrName,
      e.getStringAttr(llvm::join(
          llvm::map_range(parts, std::mem_fn(&ScheduledKernel::describe)),
          "; ")));
  if (llvm::any_of(parts, [](const ScheduledKernel &part) {
        return part.getGpuSchedule().needsWideIndices(part.form);
      }))
    function->setAttr(wideIndicesAttrName, e.getUnitAttr());
  if (llvm::any_of(parts, [](const ScheduledKernel &part) {
        return part.codeSize > maxInlinedSize;
      }))
    function->setAttr(callsFunctionsAttrName, e.getUnitAttr());
  int64_t residentBlocks = parts.front().getGpuSchedule().residentBlocks;
  for (const ScheduledKernel &part : parts)
    residentBlocks =
        std::min(residentBlocks, part.getGpuSchedule().residentBlocks);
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
    if (Value donor = getDonor(result))
      for (Value input : inputs)
        if (getStorage(input) == donor)
          buffers[input] = buffers.lookup(getYielded(result));
  }
  return buffers;
}

gpu::GPUFuncOp KernelLowering::buildFunction() {
  gpu::GPUFuncOp function = declareFunction();
  Buffers buffers = nameBuffers(function);
  auto rowCounts =
      llvm::to_vector(function.getArguments().take_back(parts.size()));
  e.setInsertionPointToStart(&function.front());
  // Static arrays add up, but the parts' blocks can share dynamic memory.
  int64_t staticBytes = 0, dynamicBytes = 0;
  for (const ScheduledKernel &part : parts) {
    staticBytes += part.getGpuSchedule().sharedBytes;
    dynamicBytes = std::max(dynamicBytes, part.getGpuSchedule().sharedBytes);
  }
  bool isDynamic = staticBytes > maxSharedBytes;
  if (isDynamic)
    function->setAttr(dynamicSharedAttrName, e.getI64IntegerAttr(dynamicBytes));
  ThreadBlock block(e, function, getThreads(), isDynamic);
  Value index = e.make<gpu::BlockIdOp>(gpu::Dimension::x);

  int64_t begin = 0;
  for (auto [part, rowCount] : llvm::zip_equal(parts, rowCounts)) {
    int64_t blocks = part.getGpuSchedule().getBlocks();
    GridPosition grid{index, e.make<gpu::GridDimOp>(gpu::Dimension::x)};
    Value isMine;
    if (parts.size() > 1) {
      // For earlier blocks, the difference wraps around.
      grid = {e.createOrFold<arith::SubIOp>(index, e.index(begin)),
              e.index(blocks)};
      isMine = e.isBelow(e.named("block", grid.block), grid.blocks);
    }
    e.when(isMine, [&] {
      grid.rows = e.named(
          "rows", e.make<arith::IndexCastUIOp>(e.getIndexType(),
                                               e.named("row_count", rowCount)));
      buildLoopNest(e, block, part.form, part.getGpuSchedule(), buffers, grid);
    });
    begin += blocks;
  }
  e.make<gpu::ReturnOp>();
  widenArithmetic(function);
  return function;
}

void KernelLowering::replaceWithLaunch(SymbolRefAttr function) {
  int64_t blocks = 0;
  SmallVector<int64_t> rowCounts;
  for (const ScheduledKernel &part : parts) {
    blocks += part.getGpuSchedule().getBlocks();
    rowCounts.push_back(part.form.rows);
  }
  auto names = llvm::map_to_vector(op->getResults(), [](OpResult result) {
    return getValueName(getYielded(result));
  });
  OpBuilder builder(op);
  auto launch = LaunchOp::create(
      builder, withValueNames(op.getLoc(), names), op.getResultTypes(),
      function, inputs.getArrayRef(), blocks, getThreads(), rowCounts);
  inheritAttributes(launch, op);
  op->replaceAllUsesWith(launch);
  op.erase();
}

static LogicalResult lower(func::FuncOp function, const Target &target,
                           SymbolTable &functions) {
  if (!std::holds_alternative<GpuTarget>(target))
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " is compiled for a CPU; run --fusion-lower-to-cpu";
  for (KernelOp op : llvm::make_early_inc_range(function.getOps<KernelOp>())) {
    auto parts = ScheduledKernel::forParts(op, target);
    if (failed(parts) || failed(verifyDonations(op, *parts)))
      return failure();
    KernelLowering lowering(op, *parts);
    StringAttr name = functions.insert(lowering.buildFunction());
    lowering.replaceWithLaunch(
        SymbolRefAttr::get(SymbolTable::getSymbolName(functions.getOp()),
                           FlatSymbolRefAttr::get(name)));
  }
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
      if (failed(target) || failed(lower(function, *target, functions)))
        return signalPassFailure();
    }
    eraseRedundantOps(container);
  }
};
} // namespace
