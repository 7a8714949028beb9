#include "Entries.h"
#include "Inline.h"
#include "Rewrite.h"
#include "Sizes/Specializer.h"
#include "fusion/Autodiff/Pullback.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Transforms/Passes.h"
#include "fusion/Transforms/Variants.h"

namespace fusion {
#define GEN_PASS_DEF_AUTODIFFPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

/// The gradients are built within a copy of the callee, where two arguments
/// stay distinct even if the call passes one value for both.
static LogicalResult expand(VjpOp op) {
  auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
      op, op.getCalleeAttr());
  auto copy =
      cloneSpecialized(callee, llvm::map_to_vector(op.getInputs(), sizesOf));
  if (failed(copy) || failed(op.verifyAgainst((*copy)->getFunctionType())) ||
      failed(expandVjps(**copy)))
    return failure();

  Block &body = (*copy)->front();
  Operation *terminator = body.getTerminator();
  SmallVector<Value> cotangents = op.getCotangents();
  if (cotangents.empty())
    cotangents.push_back(
        ExprBuilder(op).splat(typeOf(terminator->getOperand(0)), 1));
  FailureOr<SmallVector<Value>> gradients =
      Pullback::build(body, op.getWrt(), cotangents);
  if (failed(gradients))
    return failure();
  terminator->insertOperands(terminator->getNumOperands(), *gradients);
  eraseDeadOps(body);

  for (auto [result, value] :
       llvm::zip_equal(op.getResults(), terminator->getOperands())) {
    if (result.getType() != value.getType())
      return op.emitOpError() << "has a result of type " << result.getType()
                              << ", but needs static shapes; run "
                                 "--fusion-specialize first";
    if (value.getParentBlock() == &body && value.getDefiningOp())
      setValueName(value, getValueName(result));
  }
  IRRewriter rewriter(op);
  rewriter.inlineBlockBefore(&body, op, op.getInputs());
  rewriter.replaceOp(op, terminator->getOperands());
  rewriter.eraseOp(terminator);
  return success();
}

LogicalResult fusion::expandVjps(func::FuncOp function) {
  auto ops = llvm::to_vector(function.getOps<VjpOp>());
  if (!llvm::all_of(ops, [](VjpOp op) { return succeeded(expand(op)); }))
    return failure();
  if (!ops.empty())
    eraseDeadOps(function.front());
  return success();
}

/// A function that has a `?` gets formulas for as long as that takes.
static LogicalResult differentiate(func::FuncOp function) {
  if (failed(inlineCalls(function)))
    return failure();
  auto isStatic = [](Value value) { return typeOf(value).hasStaticShape(); };
  if (isVariant(function) ||
      llvm::all_of(function.getOps<VjpOp>(), [&](VjpOp op) {
        return llvm::all_of(op.getOperands(), isStatic) &&
               llvm::all_of(op.getResults(), isStatic);
      }))
    return expandVjps(function);

  FunctionType declared = function.getFunctionType();
  if (failed(Specializer().run(function,
                               getSymbols(getDeclaredRanges(function)))) ||
      failed(expandVjps(function)))
    return failure();
  hideNames(function, declared);
  return success();
}

namespace {
struct AutodiffPass : fusion::impl::AutodiffPassBase<AutodiffPass> {
  void runOnOperation() override {
    SmallVector<func::FuncOp> roots = getPublicFunctions(getOperation());
    for (func::FuncOp function : roots)
      if (failed(differentiate(function)))
        return signalPassFailure();
    if (!roots.empty())
      eraseUnreachable(getOperation(), roots);
  }
};
} // namespace
