#include "Specializer.h"
#include "../Inline.h"
#include "../SupportedOps.h"
#include "fusion/Dialect/ExprBuilder.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Schedule/Donation.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace fusion;

using Results = SmallVector<Sizes, 1>;

static bool isStatic(Value tensor) { return typeOf(tensor).hasStaticShape(); }

static RankedTensorType dropNames(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return RankedTensorType::get(tensor.getShape(), tensor.getElementType());
}

static void retype(Value value, function_ref<Size(const Size &)> change) {
  if (typeOf(value).getEncoding())
    value.setType(
        withSizes(value, llvm::map_to_vector<4>(sizesOf(value), change)));
}

static void changeAttributes(Operation *op,
                             function_ref<Size(const Size &)> change) {
  TypeSwitch<Operation *>(op)
      .Case([&](SizeOp op) { op.setValue(change(op.getValue())); })
      .Case([&](SliceAtOp op) { op.setFrom(change(op.getFrom())); })
      .Case([&](PadAtOp op) { op.setLow(change(op.getLow())); });
}

static OwningOpRef<func::FuncOp> cloneBeside(func::FuncOp function) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  copy->removeArgAttrsAttr();
  SymbolTable(function->getParentOp()).insert(*copy);
  return copy;
}

/// The inference within one function, whose names are its own.
class Specializer::Scope {
public:
  Scope(Specializer &outer, func::FuncOp function)
      : outer(outer), solver(outer.solver), function(function) {}

  LogicalResult infer(ArrayRef<Sizes> arguments);

private:
  LogicalResult bindArguments(ArrayRef<Sizes> arguments);
  LogicalResult inferOp(Operation *op);
  FailureOr<Results> inferStatic(Operation *op);
  FailureOr<Results> inferVjp(VjpOp op);
  void passOnUnknownSizes(ReshapeOp reshape, DeclaredSizes &declared);
  LogicalResult give(Value value, const DeclaredSizes &declared,
                     ArrayRef<Size> sizes, Operation *op);
  LogicalResult checkDonations();

  /// A formula of the function's, in the solver's symbols.
  Size read(const Size &declared);
  DeclaredSizes readType(Value value);
  void refresh(Value value) {
    retype(value, [&](const Size &size) { return solver.resolve(size); });
  }

  Specializer &outer;
  SizeSolver &solver;
  func::FuncOp function;
  std::map<uint32_t, Size> names;
  /// The names that have a range, until they have a value.
  std::vector<std::pair<Size, SizeRange>> ranges;
  /// The type of each reshape's operand, as it is written.
  DenseMap<Operation *, RankedTensorType> declaredOperands;
};

Size Specializer::Scope::read(const Size &declared) {
  outer.hasFormulas = true;
  return solver.resolve(declared.substitute([&](const Size::Atom &symbol) {
    auto [entry, isNew] = names.try_emplace(symbol.id);
    if (isNew)
      entry->second = solver.addName();
    if (std::pair range(entry->second, symbol.range);
        symbol.range != SizeRange() && !llvm::is_contained(ranges, range))
      ranges.push_back(range);
    return entry->second;
  }));
}

DeclaredSizes Specializer::Scope::readType(Value value) {
  DeclaredSizes declared;
  if (typeOf(value).getEncoding()) {
    for (const Size &size : sizesOf(value))
      declared.push_back(read(size));
    return declared;
  }
  for (int64_t size : shapeOf(value))
    declared.push_back(ShapedType::isStatic(size) ? std::optional<Size>(size)
                                                  : std::nullopt);
  return declared;
}

LogicalResult Specializer::Scope::give(Value value,
                                       const DeclaredSizes &declared,
                                       ArrayRef<Size> sizes, Operation *op) {
  for (auto [wanted, size] : llvm::zip_equal(declared, sizes))
    if (wanted && *wanted != size && failed(solver.equate(size, *wanted, op)))
      return failure();
  value.setType(withSizes(value, sizes));
  refresh(value);
  if (isStatic(value))
    return verifySizes(value);

  outer.hasFormulas = true;
  for (const Size &size : sizesOf(value)) {
    if (SizeSolver::hasNames(size))
      return emitError(value.getLoc())
             << "found a named size that no argument gives";
    if (size.getMin() < 0 && failed(solver.requireAtMost(0, size, op)))
      return failure();
    solver.addAxis(size, op);
  }
  return success();
}

LogicalResult Specializer::Scope::bindArguments(ArrayRef<Sizes> arguments) {
  // In a function that has been specialized, a name says where its size is.
  if (auto needs =
          function->removeDiscardableAttr(FusionDialect::requiresAttrName)) {
    for (const Sizes &sizes : arguments)
      for (const Size &size : sizes)
        names.emplace(names.size(), size);
    for (auto need : cast<ArrayAttr>(needs).getAsRange<RequirementAttr>())
      if (failed(solver.requireAtMost(
              0, read(need.getSlack()),
              {function.getLoc(), need.getReason().str()})))
        return failure();
  }
  for (auto [argument, sizes] :
       llvm::zip_equal(function.getArguments(), arguments)) {
    Shape shape(withSizes(argument, sizes).getShape());
    if (!mergeShapes(shapeOf(argument), shape))
      return emitArgumentError(argument)
             << "was given the shape " << formatShape(shape);
    if (failed(give(argument, readType(argument), sizes, function)))
      return failure();
  }
  return success();
}

/// Where a reshape's `?` sizes cannot be inferred from the element count, they
/// take the operand's, in order.
void Specializer::Scope::passOnUnknownSizes(ReshapeOp reshape,
                                            DeclaredSizes &declared) {
  RankedTensorType written = declaredOperands[reshape];
  size_t unknowns = llvm::count(declared, std::nullopt);
  if (reshape.getLike() || unknowns != written.getNumDynamicDims() ||
      (unknowns < 2 && !llvm::is_contained(declared, Size(0))))
    return;
  for (auto [axis, size] : llvm::enumerate(sizesOf(reshape.getX())))
    if (written.isDynamicDim(axis))
      *llvm::find(declared, std::nullopt) = size;
}

FailureOr<Results> Specializer::Scope::inferVjp(VjpOp op) {
  OwningOpRef<func::FuncOp> callee =
      cloneBeside(SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
          op, op.getCalleeAttr()));
  if (failed(Scope(outer, *callee)
                 .infer(llvm::map_to_vector(op.getInputs(), sizesOf))) ||
      failed(op.verifyAgainst(callee->getFunctionType())))
    return failure();

  Results results = llvm::map_to_vector<1>(
      callee->front().getTerminator()->getOperands(), sizesOf);
  for (auto [cotangent, sizes] : llvm::zip(op.getCotangents(), results))
    for (auto [given, needed] : llvm::zip_equal(sizesOf(cotangent), sizes))
      if (given != needed &&
          failed(solver.equate(given, needed, op.getOperation())))
        return failure();
  for (int64_t index : op.getWrt())
    results.push_back(sizesOf(op.getInputs()[index]));
  return results;
}

/// By the rule that also verifies `op`, whose errors say the most.
FailureOr<Results> Specializer::Scope::inferStatic(Operation *op) {
  Shapes shapes;
  if (auto rule = dyn_cast<ShapeInferenceOpInterface>(op)) {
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
  Results results;
  for (Value result : op->getResults()) {
    if (failed(verifySizes(result)))
      return failure();
    results.push_back(sizesOf(result));
  }
  return results;
}

LogicalResult Specializer::Scope::inferOp(Operation *op) {
  auto readAll = [&](const Size &size) { return read(size); };
  llvm::for_each(op->getOperands(), [&](Value operand) { refresh(operand); });
  changeAttributes(op, readAll);
  auto declared = llvm::map_to_vector(
      op->getResults(), [&](Value result) { return readType(result); });
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    passOnUnknownSizes(reshape, declared.front());

  bool isNamed = isa<PadAtOp, SliceAtOp>(op) ||
                 llvm::any_of(op->getResults(),
                              [](Value v) { return typeOf(v).getEncoding(); });
  FailureOr<Results> results = Results();
  if (auto vjp = dyn_cast<VjpOp>(op)) {
    results = inferVjp(vjp);
  } else if (isa<KernelOp, LibraryCallOpInterface>(op) && isNamed) {
    op->walk([&](Operation *inner) {
      changeAttributes(inner, readAll);
      llvm::for_each(inner->getResults(),
                     [&](Value result) { retype(result, readAll); });
    });
    op->removeDiscardableAttr(FusionDialect::schedulesAttrName);
    return success();
  } else if (isNamed || !llvm::all_of(op->getOperands(), isStatic)) {
    results = inferSizes(op, declared.front(), solver);
  }

  if (succeeded(results) && results->empty()) {
    for (Value operand : op->getOperands()) {
      for (const Size &size : sizesOf(operand))
        if (!size.isStatic() &&
            failed(solver.pin(size, op, "has no rule for a '?'")))
          return failure();
      refresh(operand);
    }
    for (auto [result, sizes] : llvm::zip_equal(op->getResults(), declared))
      result.setType(
          dropNames(result.getType())
              .clone(llvm::map_to_vector(sizes, [](const auto &size) {
                return size && size->isStatic() ? size->getConstant()
                                                : ShapedType::kDynamic;
              })));
    results = inferStatic(op);
  }
  if (failed(results))
    return failure();
  for (auto [result, wanted, sizes] :
       llvm::zip_equal(op->getResults(), declared, *results))
    if (failed(give(result, wanted, sizes, op)))
      return failure();
  return success();
}

/// Sizes that were `?` may turn out to differ.
LogicalResult Specializer::Scope::checkDonations() {
  for (auto [result, donor] :
       llvm::zip_equal(function.front().getTerminator()->getOperands(),
                       getDonors(function))) {
    if (!donor)
      continue;
    if (!mergeShapes(shapeOf(donor), shapeOf(result)))
      return emitArgumentError(donor)
             << "is donated to a result of " << result.getType();
    for (auto [given, needed] :
         llvm::zip_equal(sizesOf(donor), sizesOf(result)))
      if (given != needed &&
          failed(solver.equate(given, needed, {donor.getLoc(), "a donation"})))
        return failure();
  }
  return success();
}

static void updateType(func::FuncOp function) {
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
}

LogicalResult Specializer::Scope::infer(ArrayRef<Sizes> arguments) {
  if (failed(inlineCalls(function)))
    return failure();
  for (auto reshape : function.getOps<ReshapeOp>())
    declaredOperands[reshape] = typeOf(reshape.getX());
  if (failed(bindArguments(arguments)))
    return failure();

  for (Operation &op :
       llvm::make_early_inc_range(function.front().without_terminator())) {
    if (failed(inferOp(&op)))
      return failure();
    // Its shape has been taken, and its values were never needed.
    TypeSwitch<Operation *>(&op).Case<BroadcastOp, IotaOp, ReshapeOp>(
        [](auto shaped) { shaped.getLikeMutable().clear(); });
    if (auto cast = dyn_cast<CastOp>(op)) {
      cast.replaceAllUsesWith(cast.getX());
      cast.erase();
    }
  }
  for (const auto &[name, range] : ranges)
    if (failed(
            solver.requireAtMost(range.min, name, function.getOperation())) ||
        (range.max < SizeRange::limit &&
         failed(
             solver.requireAtMost(name, range.max, function.getOperation()))))
      return failure();
  updateType(function);
  return checkDonations();
}

/// The same without formulas, if those have become numbers; or null.
static Value buildPlain(Operation *op) {
  if (!isa<PadAtOp, SliceAtOp, SplatOp>(op))
    return {};
  ExprBuilder b(op);
  b.setLoc(op->getLoc());
  Value result = op->getResult(0);
  if (auto slice = dyn_cast<SliceAtOp>(op))
    return b.wrap(slice.getX())
        .slice(slice.getAxis(), slice.getFrom(),
               sizeOf(result, slice.getAxis()), slice.getStep());
  if (auto pad = dyn_cast<PadAtOp>(op))
    return b.wrap(pad.getX())
        .pad(pad.getAxis(), pad.getLow(), sizeOf(result, pad.getAxis()),
             pad.getInterior() + 1);
  return b.fill(typeOf(result), getSplat(result));
}

LogicalResult Specializer::finish(func::FuncOp function) {
  if (!hasFormulas)
    return success();
  if (failed(solver.settle()))
    return failure();

  auto resolve = [&](const Size &size) { return solver.resolve(size); };
  auto settle = [&](Value value) {
    retype(value, resolve);
    return succeeded(verifySizes(value));
  };
  auto settleOp = [&](Operation *op) -> WalkResult {
    changeAttributes(op, resolve);
    if (!llvm::all_of(op->getResults(), settle))
      return failure();
    if (auto size = dyn_cast<SizeOp>(op);
        size && SizeSolver::hasNames(size.getValue()))
      return emitError(op->getLoc())
             << "found a named size that no argument gives";
    if (Value plain = buildPlain(op)) {
      op->getResult(0).replaceAllUsesWith(plain);
      op->erase();
    }
    return success();
  };
  if (!llvm::all_of(function.getArguments(), settle) ||
      function.getBody().walk(settleOp).wasInterrupted())
    return failure();
  updateType(function);
  function->removeDiscardableAttr(FusionDialect::requiresAttrName);
  if (solver.makesVariants() &&
      !llvm::all_of(function.getArguments(), isStatic))
    function->setDiscardableAttr(FusionDialect::requiresAttrName,
                                 solver.getRequirements(function.getContext()));
  return verify(function);
}

LogicalResult Specializer::run(func::FuncOp function,
                               ArrayRef<Sizes> arguments) {
  return success(succeeded(Scope(*this, function).infer(arguments)) &&
                 succeeded(finish(function)));
}

SmallVector<Sizes> fusion::getSymbols(ArrayRef<ShapeRange> ranges) {
  SmallVector<Sizes> arguments;
  uint32_t id = 0;
  for (const ShapeRange &shape : ranges)
    arguments.push_back(llvm::map_to_vector<4>(
        shape, [&](SizeRange range) { return Size::symbol(id++, range); }));
  return arguments;
}

std::vector<ShapeRange> fusion::getDeclaredRanges(func::FuncOp function) {
  std::vector<ShapeRange> ranges;
  for (Value argument : function.getArguments()) {
    ShapeRange &shape = ranges.emplace_back();
    for (int64_t size : shapeOf(argument))
      shape.push_back(ShapedType::isStatic(size) ? SizeRange{size, size}
                                                 : SizeRange());
  }
  return ranges;
}

FailureOr<OwningOpRef<func::FuncOp>>
fusion::cloneSpecialized(func::FuncOp function, ArrayRef<Sizes> arguments) {
  OwningOpRef<func::FuncOp> copy = cloneBeside(function);
  if (failed(Specializer().run(*copy, arguments)))
    return failure();
  return copy;
}

void fusion::hideNames(func::FuncOp function, FunctionType type) {
  Block &body = function.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  for (auto [argument, declared] :
       llvm::zip_equal(body.getArguments(), type.getInputs())) {
    Type named = argument.getType();
    if (named == dropNames(declared))
      continue;
    argument.setType(dropNames(declared));
    auto cast = CastOp::create(builder, argument.getLoc(), named, argument);
    argument.replaceAllUsesExcept(cast, cast);
  }
  builder.setInsertionPoint(body.getTerminator());
  for (auto [use, declared] : llvm::zip_equal(
           body.getTerminator()->getOpOperands(), type.getResults()))
    if (use.get().getType() != dropNames(declared))
      use.set(CastOp::create(builder, function.getLoc(), dropNames(declared),
                             use.get()));
  updateType(function);
}
