#include "Specialize.h"
#include "Inline.h"
#include "SupportedOps.h"
#include "fusion/Analysis/Donation.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace fusion {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

SmallVector<func::FuncOp> fusion::getPublicFunctions(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                [](func::FuncOp f) { return f.isPublic(); });
}

void fusion::eraseUnreachable(ModuleOp module, ArrayRef<func::FuncOp> roots) {
  SymbolTable symbols(module);
  SetVector<Operation *> reached(roots.begin(), roots.end());
  for (size_t i = 0; i < reached.size(); ++i)
    if (auto uses = SymbolTable::getSymbolUses(reached[i]))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (Operation *used =
                symbols.lookup(use.getSymbolRef().getRootReference()))
          reached.insert(used);
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!reached.contains(function))
      function.erase();
}

FailureOr<func::FuncOp> fusion::findEntry(ModuleOp module, StringRef name) {
  if (auto named =
          module.lookupSymbol<func::FuncOp>(name.empty() ? "main" : name))
    return named;
  SmallVector<func::FuncOp> candidates = getPublicFunctions(module);
  if (name.empty() && candidates.size() == 1)
    return candidates.front();

  InFlightDiagnostic error = emitError(module.getLoc());
  if (name.empty())
    error << "found no @main and " << candidates.size()
          << " public functions, but needs one entry";
  else
    error << "found no function @" << name;
  if (!candidates.empty())
    error << "; name one of ";
  llvm::interleaveComma(candidates, error,
                        [&](func::FuncOp f) { error << "@" << f.getName(); });
  return error;
}

/// Starts an error about `argument`, at its location.
static InFlightDiagnostic emitArgumentError(BlockArgument argument) {
  InFlightDiagnostic error = emitError(argument.getLoc());
  error << "argument " << argument.getArgNumber();
  if (StringRef name = getValueName(argument); !name.empty())
    error << " (%" << name << ")";
  error << " is " << argument.getType() << ", but ";
  return error;
}

static std::optional<Shape> parseShape(StringRef text) {
  SmallVector<StringRef> sizes;
  text.split(sizes, 'x');
  Shape shape;
  for (StringRef size : sizes)
    if (size.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
      return std::nullopt;
  return shape;
}

FailureOr<SmallVector<Shape>>
fusion::resolveArgumentShapes(func::FuncOp function,
                              ArrayRef<std::string> given) {
  if (failed(verifySupported(function)))
    return failure();
  SmallVector<Shape> shapes;
  size_t used = 0;
  for (BlockArgument argument : function.getArguments()) {
    if (typeOf(argument).hasStaticShape()) {
      shapes.emplace_back(shapeOf(argument));
      continue;
    }
    if (used == given.size())
      return emitArgumentError(argument)
             << "no shape was given for it; each argument with a '?' needs "
                "one, as in --shape=8x768";
    std::optional<Shape> shape = parseShape(given[used++]);
    if (!shape)
      return emitArgumentError(argument)
             << "was given '" << given[used - 1]
             << "', which is not a shape such as 8x768";
    shapes.push_back(*shape);
  }
  if (used < given.size())
    return function.emitError()
           << given.size() << " shapes were given, but @" << function.getName()
           << " has " << used << " arguments with a '?'";
  return shapes;
}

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
