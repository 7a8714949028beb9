// From shapes such as "8x768" to those of a function's arguments.

#include "SupportedOps.h"

using namespace mlir;
using namespace fusion;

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
