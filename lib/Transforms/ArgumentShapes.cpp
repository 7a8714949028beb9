// From shapes such as "8x768" to those of a function's arguments.

#include "Sizes/Specializer.h"
#include "SupportedOps.h"
#include "fusion/Transforms/Variants.h"

using namespace mlir;
using namespace fusion;

FailureOr<std::vector<ShapeRange>>
fusion::resolveArgumentShapes(func::FuncOp function,
                              ArrayRef<std::string> given) {
  if (failed(verifySupported(function)))
    return failure();
  std::vector<ShapeRange> shapes = getDeclaredRanges(function);
  if (given.empty() && isVariant(function))
    return shapes;
  size_t used = 0;
  for (BlockArgument argument : function.getArguments()) {
    if (typeOf(argument).hasStaticShape())
      continue;
    if (used == given.size())
      return emitArgumentError(argument)
             << "no shape was given for it; each argument with a '?' needs "
                "one, as in --shape=8x768";
    std::optional<ShapeRange> shape = parseShapeRange(given[used++]);
    if (!shape)
      return emitArgumentError(argument)
             << "was given '" << given[used - 1]
             << "', which is not a shape such as 8x768 or 1..4096x768";
    ShapeRange &declared = shapes[argument.getArgNumber()];
    auto varies = [](auto pair) {
      return std::get<0>(pair).isSingle() && !std::get<1>(pair).isSingle();
    };
    if (llvm::any_of(llvm::zip(declared, *shape), varies))
      return emitArgumentError(argument) << "was given '" << given[used - 1]
                                         << "', and only a '?' takes a range";
    declared = *shape;
  }
  if (used < given.size())
    return function.emitError()
           << given.size() << " shapes were given, but @" << function.getName()
           << " has " << used << " arguments with a '?'";
  return shapes;
}
