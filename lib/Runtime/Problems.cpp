#include "fusion/Runtime/Problems.h"

#include <array>

using namespace fusion;

std::string_view fusion::toString(LapackProblem::Routine routine) {
  constexpr std::array names = {"trsm",  "potrf", "getrf", "geqrf", "orgqr",
                                "syevd", "syevj", "gesvd", "gesvdj"};
  return names[static_cast<size_t>(routine)];
}

std::vector<uint64_t> LapackProblem::getStrides() const {
  uint64_t number = getByteWidth(type), info = sizeof(int32_t);
  uint64_t a = number * m * n, square = number * k * k, tau = number * k;
  uint64_t spectrum = getByteWidth(getPartType(type)) * uint64_t(k);
  switch (routine) {
  case Routine::Trsm:
    return {a, square, a};
  case Routine::Potrf:
    return {a, a, info};
  case Routine::Getrf:
    return {a, a, info * k, info};
  case Routine::Geqrf:
    return {a, a, tau, info};
  case Routine::Orgqr:
    return {a, tau, a, info};
  case Routine::Syevd:
  case Routine::Syevj:
    return {a, a, spectrum, info};
  case Routine::Gesvd:
    if (vectors == Vectors::None)
      return {a, a, spectrum, info};
    if (vectors == Vectors::Thin)
      return {a, a, spectrum, a, square, info};
    break;
  case Routine::Gesvdj:
    break;
  }
  return {a, a, spectrum, number * m * m, square, info};
}
