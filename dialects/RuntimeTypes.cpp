#include "fusion/Dialect/RuntimeTypes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/Sequence.h"

using namespace mlir;
using namespace fusion;

fusion::TensorType fusion::convertTensorType(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  std::string name;
  llvm::raw_string_ostream(name) << tensor.getElementType();
  fusion::TensorType converted;
  for (auto element :
       llvm::enum_seq_inclusive(ElementType::F64, ElementType::ComplexF64,
                                llvm::force_iteration_on_noniterable_enum))
    if (toString(element) == name)
      converted.element = element;
  for (int64_t size : tensor.getShape())
    converted.shape.push_back(ShapedType::isDynamic(size) ? -1 : size);
  return converted;
}
