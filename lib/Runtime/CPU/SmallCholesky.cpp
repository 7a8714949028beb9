#include "SmallCholesky.h"

#include <algorithm>
#include <array>
#include <cmath>

using namespace fusion;

static constexpr int maxOrder = 32, laneCount = 8;

using Floats = float __attribute__((vector_size(laneCount * sizeof(float))));
using Doubles = double __attribute__((vector_size(laneCount * sizeof(double))));

bool cpu::isSmallCholesky(const LapackProblem &problem) {
  return problem.routine == LapackProblem::Routine::Potrf &&
         !isComplex(problem.type) && problem.n <= maxOrder &&
         problem.batch >= laneCount;
}

/// Lanes beyond `count` repeat the last matrix.
template <typename Real>
static void factorGroup(int n, bool isLower, Real *matrices, int *infos,
                        int count) {
  using Lanes =
      std::conditional_t<std::is_same_v<Real, float>, Floats, Doubles>;
  // The rows of the lower factor, end to end.
  Lanes factor[maxOrder * (maxOrder + 1) / 2];
  auto *numbers = reinterpret_cast<Real *>(factor);
  auto getRow = [&](int i) { return factor + i * (i + 1) / 2; };
  auto forEachElement = [&](int lane, auto visit) {
    Real *matrix = matrices + std::min(lane, count - 1) * n * n;
    int rowStride = isLower ? 1 : n, columnStride = isLower ? n : 1;
    for (int i = 0, packed = 0; i < n; ++i)
      for (int j = 0; j <= i; ++j)
        visit(packed++, matrix[i * rowStride + j * columnStride]);
  };

  for (int lane = 0; lane < laneCount; ++lane)
    forEachElement(lane,
                   [&](int at, Real x) { numbers[at * laneCount + lane] = x; });
  std::array<int, laneCount> failures{};
  for (int j = 0; j < n; ++j) {
    Lanes *pivotRow = getRow(j);
    for (int i = j; i < n; ++i) {
      Lanes *row = getRow(i), rest = row[j];
      for (int k = 0; k < j; ++k)
        rest -= row[k] * pivotRow[k];
      row[j] = rest;
    }
    for (int lane = 0; lane < laneCount; ++lane) {
      Real &pivot = reinterpret_cast<Real *>(pivotRow + j)[lane];
      if (!(pivot > 0) && failures[lane] == 0)
        failures[lane] = j + 1;
      pivot = std::sqrt(std::abs(pivot));
    }
    Lanes inverse = 1 / pivotRow[j];
    for (int i = j + 1; i < n; ++i)
      getRow(i)[j] *= inverse;
  }
  for (int lane = 0; lane < count; ++lane) {
    forEachElement(
        lane, [&](int at, Real &x) { x = numbers[at * laneCount + lane]; });
    infos[lane] = failures[lane];
  }
}

template <typename Real>
void cpu::factorSmallCholesky(const LapackProblem &problem, Real *matrices,
                              int *infos, int64_t count) {
  int n = problem.n;
  for (int64_t first = 0; first < count; first += laneCount)
    factorGroup(n, problem.isLower, matrices + first * n * n, infos + first,
                std::min<int64_t>(laneCount, count - first));
}

template void cpu::factorSmallCholesky(const LapackProblem &, float *, int *,
                                       int64_t);
template void cpu::factorSmallCholesky(const LapackProblem &, double *, int *,
                                       int64_t);
