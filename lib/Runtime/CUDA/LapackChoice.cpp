#include "fusion/Runtime/CUDA/LapackChoice.h"

#include "fusion/Support/Lapack.h"

#include <algorithm>
#include <cctype>

using namespace fusion;
using namespace fusion::cuda;
using Routine = LapackProblem::Routine;

/// A batched eigensolver has been reported to fail at 40,000 matrices.
static constexpr int64_t maxMatricesPerCall = 16384;

static bool prefersBatched(const LapackProblem &problem) {
  switch (problem.routine) {
  case Routine::Trsm:
  case Routine::Potrf:
    return problem.batch > 1;
  case Routine::Getrf:
    // JAX's rule: a few large matrices are faster one by one.
    return problem.batch > 1 && problem.m == problem.n &&
           problem.n / problem.batch <= 128;
  case Routine::Syevj:
  case Routine::Gesvdj:
    return true;
  default:
    // geqrfBatched writes its `info` to the host, and the rest have no such
    // form.
    return false;
  }
}

LapackChoice::LapackChoice(const LapackProblem &problem)
    : isBatched(prefersBatched(problem)),
      isCublas(problem.routine == Routine::Trsm ||
               (problem.routine == Routine::Getrf && isBatched)),
      matricesPerCall(isBatched ? std::min(problem.batch, maxMatricesPerCall)
                                : 1),
      name(spellFunction(isCublas ? "cublas" : "cusolverDn", problem.type,
                         toString(problem.routine)) +
           (isBatched ? "Batched" : "")) {}

std::string cuda::spellFunction(std::string_view library, ElementType type,
                                std::string_view routine) {
  std::string name = spellRoutine(type, routine);
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name.insert(0, library);
}
