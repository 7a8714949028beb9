// Cholesky factors of many small real matrices, one in each vector lane.
//
// OpenBLAS takes a process-wide lock twice in each potrf. At these sizes that
// costs as much as the arithmetic, and more threads only make it slower.

#ifndef FUSION_LIB_RUNTIME_CPU_SMALLCHOLESKY_H
#define FUSION_LIB_RUNTIME_CPU_SMALLCHOLESKY_H

#include "fusion/Runtime/Problems.h"

namespace fusion::cpu {

/// Whether `problem` is one for `factorSmallCholesky`.
bool isSmallCholesky(const LapackProblem &problem);

/// Does what potrf does, to `count` of the problem's matrices. `Real` is float
/// or double. A matrix's bits do not depend on its neighbours.
template <typename Real>
void factorSmallCholesky(const LapackProblem &problem, Real *matrices,
                         int *infos, int64_t count);

} // namespace fusion::cpu

#endif // FUSION_LIB_RUNTIME_CPU_SMALLCHOLESKY_H
