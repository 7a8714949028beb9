#include "Specialize.h"
#include "Entries.h"
#include "Inline.h"
#include "SupportedOps.h"
#include "fusion/Schedule/Donation.h"
#include "fusion/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace fusion {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

/// Where a reshape's `?` sizes cannot be inferred from the element count, they
/// take the operand's, in order. `declared` is the operand's type as written.
static void passOnUnknownSizes(ReshapeOp reshape, RankedTensorType declared) {
  RankedTensorType type = reshape.getType();
  size_t unknowns = type.getNumDynamicDims();
  if (reshape.getLike() || unknowns != declared.getNumDynamicDims() ||
      (unknowns < 2 && !llvm::is_contained(type.getShape(), 0)))
    return;
  Shape shape(type.getShape());
  for (auto [axis, size] : llvm::enumerate(shapeOf(reshape.getX())))
    if (declared.isDynamicDim(axis))
      *llvm::find(shape, ShapedType::kDynamic) = size;
  reshape.getY().setType(type.clone(shape));
}

FailureOr<OwningOpRef<func::FuncOp>>
fusion::cloneSpecialized(func::FuncOp function, ValueRange arguments) {
  SmallVector<Shape> shapes;
  for (Value argument : arguments) {
    if (failed(verifyStaticShape(argument)))
      return failure();
    shapes.emplace_back(shapeOf(argument));
  }
  OwningOpRef<func::FuncOp> copy = function.clone();
  copy->removeArgAttrsAttr();
  SymbolTable(function->getParentOp()).insert(*copy);
  if (failed(specialize(*copy, shapes)))
    return failure();
  return copy;
}

static FailureOr<Shapes> inferVjpShapes(VjpOp op) {
  auto callee =
      cloneSpecialized(SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                           op, op.getCalleeAttr()),
                       op.getInputs());
  if (failed(callee) || failed(op.verifyAgainst((*callee)->getFunctionType())))
    return failure();
  Shapes shapes;
  for (Value result : (*callee)->front().getTerminator()->getOperands())
    shapes.emplace_back(shapeOf(result));
  for (int64_t index : op.getWrt())
    shapes.emplace_back(shapeOf(op.getInputs()[index]));
  return shapes;
}

static LogicalResult refineResults(Operation *op) {
  Shapes shapes;
  if (auto vjp = dyn_cast<VjpOp>(op)) {
    FailureOr<Shapes> inferred = inferVjpShapes(vjp);
    if (failed(inferred))
      return failure();
    shapes = *inferred;
  } else if (auto rule = dyn_cast<ShapeInferenceOpInterface>(op)) {
    FailureOr<Shapes> inferred = rule.inferResultShapes();
    if (failed(inferred))
      return failure();
    shapes = *inferred;
  } else if (op->hasTrait<OpTrait::Elementwise>()) {
    FailureOr<Shape> common = inferCommonShape(op);
    if (failed(common))
      return failure();
    shapes.assign(op->getNumResults(), *common);
  }
  for (auto [result, shape] : llvm::zip(op->getResults(), shapes)) {
    std::optional<Shape> merged = mergeShapes(shapeOf(result), shape);
    if (!merged)
      return fusion::detail::verifyResultShapes(op);
    result.setType(typeOf(result).clone(*merged));
  }
  for (Value result : op->getResults())
    if (failed(verifyStaticShape(result)))
      return failure();
  return success();
}

LogicalResult fusion::specialize(func::FuncOp function,
                                 ArrayRef<Shape> shapes) {
  if (failed(inlineCalls(function)))
    return failure();
  DenseMap<Operation *, RankedTensorType> declaredOperands;
  for (auto reshape : function.getOps<ReshapeOp>())
    declaredOperands[reshape] = typeOf(reshape.getX());

  for (auto [argument, shape] :
       llvm::zip_equal(function.getArguments(), shapes)) {
    if (!mergeShapes(shapeOf(argument), shape))
      return emitArgumentError(argument)
             << "was given the shape " << formatShape(shape);
    argument.setType(typeOf(argument).clone(shape));
    if (failed(verifyStaticShape(argument)))
      return failure();
  }
  Block &body = function.front();
  for (Operation &op : body.without_terminator()) {
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      passOnUnknownSizes(reshape, declaredOperands[reshape]);
    if (failed(refineResults(&op)))
      return failure();
    // Its shape has been taken, and its values were never needed.
    TypeSwitch<Operation *>(&op).Case<BroadcastOp, IotaOp, ReshapeOp>(
        [](auto shaped) { shaped.getLikeMutable().clear(); });
  }
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
  // Sizes that were `?` may turn out to differ.
  for (auto [type, donor] :
       llvm::zip_equal(function.getResultTypes(), getDonors(function)))
    if (donor && donor.getType() != type)
      return emitArgumentError(donor) << "is donated to a result of " << type;
  return success();
}

namespace {
struct SpecializePass : fusion::impl::SpecializePassBase<SpecializePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<func::FuncOp> entries = getPublicFunctions(module);
    if (!entry.empty() || !shapes.empty() || module.lookupSymbol("main") ||
        entries.empty()) {
      FailureOr<func::FuncOp> found = findEntry(module, entry);
      if (failed(found))
        return signalPassFailure();
      entries = {*found};
      found->setPublic();
    }
    // One entry may call another, and must inline it as it was written.
    for (func::FuncOp function : entries)
      if (failed(inlineCalls(function)))
        return signalPassFailure();
    for (func::FuncOp function : entries) {
      auto resolved = resolveArgumentShapes(function, *shapes);
      if (failed(resolved) || failed(specialize(function, *resolved)))
        return signalPassFailure();
    }
    eraseUnreachable(module, entries);
  }
};
} // namespace
