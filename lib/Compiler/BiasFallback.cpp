#include "BiasFallback.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/Provenance.h"

using namespace mlir;
using namespace fusion;

static func::FuncOp buildBiasFunction(MatmulOp op) {
  OpBuilder b(op.getContext());
  Location loc = withSourceOp(op.getLoc(), "bias");
  auto function = func::FuncOp::create(
      loc, "repeat_bias",
      b.getFunctionType(op.getAddend().getType(), op.getType()));
  if (!op.getType().hasStaticShape())
    function->setAttr(FusionDialect::requiresAttrName, b.getArrayAttr({}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Value rows =
      BroadcastOp::create(b, loc, op.getType(), function.getArgument(0),
                          /*like=*/Value(), /*dims=*/2);
  func::ReturnOp::create(b, loc, rows);
  return function;
}

SmallVector<func::FuncOp> fusion::addBiasFunctions(func::FuncOp function) {
  SymbolTable symbols(function->getParentOp());
  llvm::MapVector<Type, func::FuncOp> added;
  for (auto op : function.getOps<MatmulOp>()) {
    if (!op.hasBias())
      continue;
    func::FuncOp &repeat = added[op.getType()];
    if (!repeat) {
      repeat = buildBiasFunction(op);
      symbols.insert(repeat);
    }
    op->setAttr(repeatBiasAttrName, FlatSymbolRefAttr::get(repeat));
  }
  return llvm::to_vector(llvm::make_second_range(added));
}
