#include "LoopNest.h"
#include "WidenArithmetic.h"
#include "fusion/Analysis/Donation.h"
#include "fusion/Codegen/Cuda.h"
#include "fusion/Dialect/Provenance.h"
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
  KernelLowering(KernelOp op, SmallVector<GpuKernel, 1> parts,
                 const DenseMap<Value, Value> &donors)
      : op(op), parts(std::move(parts)), donors(donors),
        e(UnknownLoc::get(op.getContext()), op.getContext()) {
    getUsedValuesDefinedAbove(op.getParts(), inputs);
  }

  gpu::GPUFuncOp buildFunction();
  void replaceWithLaunch(SymbolRefAttr function);

private:
  gpu::GPUFuncOp declareFunction();
  Buffers nameBuffers(gpu::GPUFuncOp function);
  int64_t getThreads() const { return parts.front().schedule.getThreads(); }

  KernelOp op;
  SmallVector<GpuKernel, 1> parts;
  /// The argument whose buffer each donated result is written to.
  const DenseMap<Value, Value> &donors;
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
          llvm::map_range(parts, std::mem_fn(&GpuKernel::describe)), "; ")));
  if (llvm::any_of(parts, std::mem_fn(&GpuKernel::needsWideIndices)))
    function->setAttr(wideIndicesAttrName, e.getUnitAttr());
  int64_t residentBlocks = parts.front().schedule.residentBlocks;
  for (const GpuKernel &part : parts)
    residentBlocks = std::min(residentBlocks, part.schedule.residentBlocks);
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
    if (Value donor = donors.lookup(result))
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
  int64_t sharedBytes = 0;
  for (const GpuKernel &part : parts)
    sharedBytes += part.schedule.sharedBytes;
  ThreadBlock block(e, function, getThreads(), sharedBytes > maxSharedBytes);
  Value index = e.make<gpu::BlockIdOp>(gpu::Dimension::x);

  int64_t begin = 0;
  for (auto [part, rowCount] : llvm::zip_equal(parts, rowCounts)) {
    int64_t blocks = part.schedule.getBlocks();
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
      buildLoopNest(e, block, part, buffers, grid);
    });
    begin += blocks;
  }
  e.make<gpu::ReturnOp>();
  if (int64_t bytes = block.getDynamicSharedBytes())
    function->setAttr(dynamicSharedAttrName, e.getI64IntegerAttr(bytes));
  widenArithmetic(function);
  return function;
}

void KernelLowering::replaceWithLaunch(SymbolRefAttr function) {
  int64_t blocks = 0;
  SmallVector<int64_t> rowCounts;
  for (const GpuKernel &part : parts) {
    blocks += part.schedule.getBlocks();
    rowCounts.push_back(part.form.rows);
  }
  auto names = llvm::map_to_vector(op->getResults(), [](OpResult result) {
    return getValueName(getYielded(result));
  });
  OpBuilder builder(op);
  op->replaceAllUsesWith(LaunchOp::create(
      builder, withValueNames(op.getLoc(), names), op.getResultTypes(),
      function, inputs.getArrayRef(), blocks, getThreads(), rowCounts));
  op.erase();
}

static FailureOr<SmallVector<GpuKernel, 1>> scheduleParts(KernelOp op,
                                                          GpuTarget target) {
  SmallVector<GpuKernel, 1> parts;
  for (Region &part : op.getParts()) {
    if (failed(verifyKernelPart(part)))
      return failure();
    Result<GpuKernel> kernel = GpuKernel::forPart(part, target);
    if (!kernel)
      return op.emitOpError() << "has no schedule: " << kernel.error().message;
    parts.push_back(std::move(*kernel));
    if (parts.back().schedule.getThreads() != parts[0].schedule.getThreads())
      return op.emitOpError()
             << "has parts that need blocks of different sizes";
  }
  return parts;
}

namespace {
struct LowerToGpuPass : fusion::impl::LowerToGpuPassBase<LowerToGpuPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Result<GpuTarget> target = parseGpuTarget(arch.getValue(), smCount);
    if (!target) {
      emitError(module.getLoc(), target.error().message);
      return signalPassFailure();
    }
    SmallVector<KernelOp> kernels;
    DenseMap<Value, Value> donors;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal())
        continue;
      llvm::append_range(kernels, function.getOps<KernelOp>());
      for (auto [result, donor] :
           llvm::zip(function.front().getTerminator()->getOperands(),
                     getDonors(function)))
        donors[getFirstOccupant(result)] = donor;
    }

    OpBuilder builder(&getContext());
    auto container =
        gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
    SymbolTable(module).insert(container);
    SymbolTable functions(container);
    for (KernelOp op : kernels) {
      auto parts = scheduleParts(op, *target);
      if (failed(parts))
        return signalPassFailure();
      KernelLowering lowering(op, std::move(*parts), donors);
      StringAttr name = functions.insert(lowering.buildFunction());
      lowering.replaceWithLaunch(SymbolRefAttr::get(
          container.getNameAttr(), FlatSymbolRefAttr::get(name)));
    }
    eraseRedundantOps(container);
  }
};
} // namespace
