#include "Launch.h"

using namespace mlir;
using namespace fusion;

LaunchOp fusion::createLaunch(KernelOp kernel, Location loc,
                              SymbolRefAttr function, ValueRange inputs,
                              TypeRange results, ArrayRef<Size> sizes) {
  auto numbers = llvm::map_to_vector(sizes, [](const Size &size) {
    return size.isStatic() ? size.getConstant() : -1;
  });
  OpBuilder builder(kernel);
  auto launch =
      LaunchOp::create(builder, loc, results, function, inputs, numbers[0],
                       numbers[1], ArrayRef(numbers).drop_front(2));
  launch->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
  launch->removeDiscardableAttr(FusionDialect::schedulesAttrName);
  if (!llvm::all_of(sizes, std::mem_fn(&Size::isStatic)))
    launch->setDiscardableAttr(
        FusionDialect::sizesAttrName,
        SizesAttr::get(kernel.getContext(), Sizes(sizes)));
  return launch;
}
