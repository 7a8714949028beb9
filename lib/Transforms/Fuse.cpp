// Turns the kernels that the search finds into `fusion.kernel` ops.

#include "PackKernels.h"
#include "Partition.h"
#include "PlaceDonations.h"
#include "Rewrite.h"
#include "SupportedOps.h"
#include "fusion/Analysis/Donation.h"
#include "fusion/Dialect/ExprBuilder.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Transforms/Passes.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/IR/IRMapping.h"

namespace fusion {
#define GEN_PASS_DEF_FUSEPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

static LogicalResult verifyFusible(func::FuncOp function,
                                   const Target &target) {
  if (failed(verifySpecialized(function)))
    return failure();
  const auto *gpu = std::get_if<GpuTarget>(&target);
  for (Operation &op : function.front()) {
    if (isa<DotOp, ScaledDotOp>(op))
      return op.emitOpError()
             << "is not a library call; run --fusion-legalize-dots first";
    if (isa<LinearAlgebraOpInterface>(op) && !isa<LapackOp>(op))
      return op.emitOpError()
             << "is not a library call; run --fusion-legalize-linalg first";
    if (!isa<arith::ConstantOp, func::ReturnOp, KernelOp, LapackOp, LaunchOp,
             MatmulOp, ViewAsComplexOp, ViewAsRealOp>(op) &&
        !isPrimitive(&op))
      return op.emitOpError()
             << "is not a primitive; run --fusion-decompose first";
    auto holdsFp8 = [](Value value) { return isFp8(elementTypeOf(value)); };
    if (gpu && !gpu->hasFp8() &&
        (llvm::any_of(op.getOperands(), holdsFp8) ||
         llvm::any_of(op.getResults(), holdsFp8)))
      return emitError(op.getLoc())
             << getSourceOpName(&op) << " uses FP8, which needs sm_89 or "
             << "later, but the target is sm_" << gpu->architecture;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

static Value buildCopy(Value value, Operation *before) {
  OpBuilder builder(before);
  Operation *source = value.getDefiningOp();
  Location loc = withValueNames(source ? getExpansionLoc(source)
                                       : withSourceOp(value.getLoc(), "copy"),
                                getValueName(value));
  if (!isa<ComplexType>(elementTypeOf(value)))
    return CopyOp::create(builder, loc, value);
  auto view = dyn_cast_or_null<ViewAsComplexOp>(source);
  Value pairs =
      view ? Value(view.getX())
           : ViewAsRealOp::create(builder, loc, getPairType(value), value);
  return ViewAsComplexOp::create(builder, loc, value.getType(),
                                 CopyOp::create(builder, loc, pairs));
}

/// Whether a step writes `value` for its one reader alone.
static bool isExpendable(Value value) {
  while (value.hasOneUse() && value != getStorage(value))
    value = value.getDefiningOp()->getOperand(0);
  return value.hasOneUse() && isa<OpResult>(value) &&
         !value.getDefiningOp<arith::ConstantOp>();
}

/// Gives each result a buffer of its own that a step fills, likewise each
/// operand that a library overwrites, and a buffer to whatever else is read
/// outside the kernels to be.
static void insertCopies(Block &block, const DenseSet<Operation *> &free) {
  DenseSet<Value> returned;
  for (auto [use, donor] :
       llvm::zip_equal(block.getTerminator()->getOpOperands(),
                       getDonors(cast<func::FuncOp>(block.getParentOp())))) {
    Value storage = getStorage(use.get());
    Operation *source = storage.getDefiningOp();
    if (countOf(storage) > 0 && storage != donor &&
        (!source || isa<arith::ConstantOp>(source) || free.contains(source) ||
         !returned.insert(storage).second))
      use.set(buildCopy(use.get(), use.getOwner()));
  }
  eraseDeadOps(block);

  for (Operation &op : block) {
    if (isPrimitive(&op))
      continue;
    for (Value input : getInputs(&op))
      if (free.contains(getStorage(input).getDefiningOp()))
        input.replaceUsesWithIf(buildCopy(input, &op), [&](OpOperand &use) {
          return op.isAncestor(use.getOwner());
        });
    if (OpOperand *use = getOverwritten(&op); use && !isExpendable(use->get()))
      use->set(buildCopy(use->get(), &op));
  }
}

//===----------------------------------------------------------------------===//
// Outlining
//===----------------------------------------------------------------------===//

/// After the first few ops that the user wrote, as in "addf_layer_norm_gelu".
static std::string chooseName(const Subgraph &graph) {
  SetVector<StringRef> all, notable;
  for (Operation *op : graph.ops) {
    StringRef name = getSourceOpName(op);
    if (!isa<arith::ConstantOp>(op))
      all.insert(name);
    if (!isa<arith::ConstantOp>(op) &&
        !llvm::is_contained({"broadcast", "extf", "reshape", "truncf"}, name) &&
        !all.contains(("finish_" + name).str()))
      notable.insert(name);
  }
  return llvm::join(
      (notable.empty() ? all : notable).getArrayRef().take_front(4), "_");
}

/// The number of blocks that have a share of `result`.
static int64_t getPartialCount(const ScheduledKernel &kernel, Value result) {
  for (const Partial &partial : kernel.form.partials)
    if (partial.reduction.getResult() == result)
      return kernel.getPartialCount(partial);
  return 1;
}

static bool leavesPartials(const FusedKernel &fused) {
  return llvm::any_of(fused.graph.results, [&](Value result) {
    return getPartialCount(fused.kernel, result) > 1;
  });
}

/// Builds `fused` as a kernel, with an ordinary reduce after it to finish each
/// partial result. Returns the values that stand for its results.
static SmallVector<Value> outline(FusedKernel &fused) {
  const Subgraph &graph = fused.graph;
  Location loc = graph.ops.back()->getLoc();
  auto body = std::make_unique<Block>();
  OpBuilder builder(loc.getContext());
  builder.setInsertionPointToEnd(body.get());
  IRMapping mapping;
  for (Operation *op : graph.ops) {
    Value result = op->getResult(0);
    int64_t count = getPartialCount(fused.kernel, result);
    if (count == 1) {
      builder.clone(*op, mapping);
      continue;
    }
    auto reduce = cast<ReduceOp>(op);
    Shape shape(shapeOf(result));
    shape.insert(shape.begin(), count);
    mapping.map(result,
                PartialReduceOp::create(
                    builder, op->getLoc(), typeOf(result).clone(shape),
                    reduce.getKind(), mapping.lookupOrDefault(reduce.getX()),
                    reduce.getAxes()));
    fused.boundaries.push_back(
        fmt::format("{} reduces across {} blocks; a later kernel finishes it",
                    describeSourceOp(op), count));
  }
  auto yielded = llvm::map_to_vector(
      graph.results, [&](Value result) { return mapping.lookup(result); });
  YieldOp::create(builder, loc, yielded);

  builder.setInsertionPointAfter(graph.ops.back());
  SmallVector<StringRef> notes(fused.boundaries.begin(),
                               fused.boundaries.end());
  auto kernel =
      KernelOp::create(builder, getExpansionLoc(graph.ops.back()),
                       ValueRange(yielded).getTypes(), chooseName(graph),
                       notes.empty() ? nullptr : builder.getStrArrayAttr(notes),
                       /*partsCount=*/1);
  kernel.getParts().front().push_back(body.release());

  SmallVector<Value> values = kernel.getResults();
  for (auto [value, result] : llvm::zip_equal(values, graph.results)) {
    if (value.getType() == result.getType())
      continue;
    auto reduce = result.getDefiningOp<ReduceOp>();
    StringRef name = getValueName(result);
    value = ReduceOp::create(
        builder,
        withSourceOp(reduce.getLoc(),
                     ("finish_" + getSourceOpName(reduce)).str()),
        result.getType(), reduce.getKind(), value, 0, /*whole=*/true);
    setValueName(value, name);
  }
  return values;
}

static void outlineAll(Block &block, MutableArrayRef<FusedKernel> kernels) {
  // Uses change only at the end, as the subgraphs speak of the original ops.
  SmallVector<std::pair<Value, Value>> replacements;
  for (FusedKernel &fused : kernels)
    for (auto [result, value] :
         llvm::zip_equal(fused.graph.results, outline(fused)))
      replacements.emplace_back(result, value);
  for (auto [result, value] : replacements)
    result.replaceAllUsesWith(value);
  // The originals now read the kernels that replace them, and all are dead.
  sortTopologically(&block);
  eraseDeadOps(block);
}

namespace {
struct FusePass : fusion::impl::FusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Result<Target> target = parseTarget(arch.getValue(), smCount);
    if (!target) {
      emitError(function.getLoc(), target.error().message);
      return signalPassFailure();
    }
    if (failed(verifyFusible(function, *target)))
      return signalPassFailure();

    // How many partial results a kernel leaves is known only once it is formed.
    // So such kernels are fixed first, and the rest is searched again together
    // with the reductions that finish them.
    Block &block = function.front();
    for (bool isLastRound = false; !isLastRound;) {
      eraseDeadOps(block);
      insertCopies(block, findFreeOps(block));
      auto kernels = partition(block, findFreeOps(block), *target, !unfused);
      if (failed(kernels))
        return signalPassFailure();
      isLastRound = llvm::none_of(*kernels, leavesPartials);
      if (!isLastRound)
        llvm::erase_if(*kernels, std::not_fn(leavesPartials));
      outlineAll(block, *kernels);
    }
    // On a CPU, a step costs no more than a call.
    if (const auto *gpu = std::get_if<GpuTarget>(&*target); gpu && !unfused)
      packKernels(block, *gpu);
    placeDonations(function, *target);
  }
};
} // namespace
