// Between DLPack's descriptions of tensors and ours.

#ifndef FUSION_LIB_CAPI_DLPACK_H
#define FUSION_LIB_CAPI_DLPACK_H

#include "fusion-c/Runtime.h"
#include "fusion/Support/Tensor.h"

namespace fusion::capi {

/// A tensor without memory, whose shape points into `type`.
DLTensor describe(const TensorType &type);

/// As in `argument 0 (%x)`, or `result 1` for an index past the `names`.
std::string nameTensor(const std::vector<std::string> &names, size_t index);

/// In these two, an error's message continues the tensor's name. A negative
/// size in `needed` stands for any.
Status checkType(const DLTensor &tensor, const TensorType &needed);
Status checkLocation(const DLTensor &tensor, DLDevice needed);

} // namespace fusion::capi

#endif // FUSION_LIB_CAPI_DLPACK_H
