// Which function of cuBLAS or cuSOLVER solves a LapackProblem.

#ifndef FUSION_RUNTIME_CUDA_LAPACKCHOICE_H
#define FUSION_RUNTIME_CUDA_LAPACKCHOICE_H

#include "fusion/Runtime/Problems.h"

namespace fusion::cuda {

struct LapackChoice {
  explicit LapackChoice(const LapackProblem &problem);

  /// Whether the function takes many matrices at once.
  bool isBatched;
  /// Otherwise it is cuSOLVER's, which is not known to survive graph capture.
  bool isCublas;
  int64_t matricesPerCall;
  /// As in "cusolverDnSpotrfBatched".
  std::string name;
};

/// A function of `library`, by LAPACK's name for its real version.
std::string spellFunction(std::string_view library, ElementType type,
                          std::string_view routine);

} // namespace fusion::cuda

#endif // FUSION_RUNTIME_CUDA_LAPACKCHOICE_H
