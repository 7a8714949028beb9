// One matmul, as its descriptors define it.

#ifndef FUSION_SIMULATOR_CUBLASLT_PROBLEM_H
#define FUSION_SIMULATOR_CUBLASLT_PROBLEM_H

#include "CublasLt/Descriptors.h"
#include "Machine/Memory.h"

namespace fusion::sim::lt {

/// 0 for a type that is not simulated.
unsigned getByteWidth(uint32_t type);

/// D = alpha * op(A) * op(B) + beta * C + bias, where D has m rows and n
/// columns, and every matrix is column-major.
struct Problem {
  Operation operation;
  Layout a, b, c, d;

  bool isFp8() const { return getByteWidth(a.type) == 1; }
  bool hasBias() const { return operation.epilogue == CUBLASLT_EPILOGUE_BIAS; }
  uint32_t getBiasType() const {
    return isFp8() && d.type == CUDA_R_32F ? uint32_t{CUDA_R_16BF} : d.type;
  }
  uint64_t getK() const {
    return operation.transA == CUBLAS_OP_N ? a.columns : a.rows;
  }
  std::array<std::pair<char, const Layout *>, 4> getMatrices() const {
    return {{{'A', &a}, {'B', &b}, {'C', &c}, {'D', &d}}};
  }
};

/// Refuses what the library refuses on that architecture, as 90 for sm_90.
[[nodiscard]] MaybeError checkProblem(const Problem &problem, int architecture);

struct Arguments {
  /// On the host, in the scale type.
  const void *alpha, *beta;
  CUdeviceptr a, b, c, d;
  /// Whether to round partial sums to D's type, as split-K may.
  bool reducesInOutputType;
};

/// Computes D, with every access checked.
[[nodiscard]] MaybeError compute(const Problem &problem,
                                 const Arguments &arguments,
                                 GlobalMemory &memory);

} // namespace fusion::sim::lt

#endif // FUSION_SIMULATOR_CUBLASLT_PROBLEM_H
