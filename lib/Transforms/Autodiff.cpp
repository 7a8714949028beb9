#include "Entries.h"
#include "Inline.h"
#include "Rewrite.h"
#include "Specialize.h"
#include "fusion/Autodiff/Pullback.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Transforms/Passes.h"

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
  auto copy = cloneSpecialized(callee, op.getInputs());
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

namespace {
struct AutodiffPass : fusion::impl::AutodiffPassBase<AutodiffPass> {
  void runOnOperation() override {
    SmallVector<func::FuncOp> roots = getPublicFunctions(getOperation());
    for (func::FuncOp function : roots)
      if (failed(inlineCalls(function)) || failed(expandVjps(function)))
        return signalPassFailure();
    if (!roots.empty())
      eraseUnreachable(getOperation(), roots);
  }
};
} // namespace
