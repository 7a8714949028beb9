// Verifiers of the ops that the fuser and the back ends make.

#include "fusion/Dialect/Ops.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace fusion;

LogicalResult KernelOp::verifyRegions() {
  SmallVector<Type> yielded;
  for (Region &part : getParts()) {
    auto yield = dyn_cast<YieldOp>(part.front().back());
    if (!yield || yield.getValues().empty())
      return emitOpError() << "part " << part.getRegionNumber()
                           << " must end in a fusion.yield of what it writes";
    llvm::append_range(yielded, yield.getValues().getTypes());
  }
  if (yielded.empty() || !llvm::equal(yielded, getResultTypes()))
    return emitOpError() << "yields (" << yielded << "), but its results are ("
                         << getResultTypes() << ")";
  return success();
}

FailureOr<Shapes> CopyOp::inferResultShapes() {
  return Shapes{Shape(shapeOf(getX()))};
}

Coordinates CopyOp::mapToOperand(const Coordinates &at) { return at; }

Coordinates CopyOp::mapToResult(unsigned, const Coordinates &at) { return at; }

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto function =
      symbols.lookupNearestSymbolFrom<FunctionOpInterface>(*this, getKernel());
  if (!function)
    return emitOpError() << "launches " << getKernel()
                         << ", which is not a function";
  size_t given = getNumOperands() + getNumResults() + getScalars().size();
  if (given != function.getNumArguments())
    return emitOpError() << "passes " << given << " parameters, but "
                         << getKernel() << " takes "
                         << function.getNumArguments();
  return success();
}

Sizes LaunchOp::getSizes() {
  if (auto sizes =
          (*this)->getAttrOfType<SizesAttr>(FusionDialect::sizesAttrName))
    return Sizes(sizes.getValues());
  Sizes sizes{getBlocks(), getThreads()};
  llvm::append_range(sizes, getScalars());
  return sizes;
}

SetVector<Value> fusion::getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}
