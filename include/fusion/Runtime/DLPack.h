// Between DLPack's descriptions of tensors and ours.

#ifndef FUSION_RUNTIME_DLPACK_H
#define FUSION_RUNTIME_DLPACK_H

#include "fusion-c/Runtime.h"
#include "fusion/Runtime/Device.h"

namespace fusion {

/// A tensor on the host without memory, whose shape points into `type`.
DLTensor describeAsDLTensor(const TensorType &type);

/// The simulator passes for CUDA's device 0.
DLDevice getLocation(const Device &device);

/// As in `argument 0 (%x)`.
std::string nameArgument(const std::vector<std::string> &names, size_t index);

/// In these, an error's message continues the tensor's name. A negative
/// size stands for any.
Status checkType(const DLTensor &tensor, ElementType element,
                 std::span<const int64_t> shape);
inline Status checkType(const DLTensor &tensor, const TensorType &needed) {
  return checkType(tensor, needed.element, needed.shape);
}
Status checkLocation(const DLTensor &tensor, DLDevice needed);

} // namespace fusion

#endif // FUSION_RUNTIME_DLPACK_H
