// LAPACK's routines, by element type.

#ifndef FUSION_SUPPORT_LAPACK_H
#define FUSION_SUPPORT_LAPACK_H

#include "fusion/Support/Blas.h"
#include "fusion/Support/Tensor.h"

#include <complex>

namespace fusion {

/// LAPACK's name of a real routine for `type`, as in "zheevd" for "syevd".
std::string spellRoutine(ElementType type, std::string_view routine);

template <typename T>
using RealOf = decltype(std::real(T()));

/// The routines for `T`: float, double or their std::complex. Arguments and
/// results are LAPACK's, less the workspace, which each copy of this object
/// keeps for itself. Call them within a `Blas::SerialScope`.
template <typename T>
class Lapack {
public:
  using Real = RealOf<T>;
  static constexpr bool isComplex = !std::is_same_v<T, Real>;

  static Result<Lapack> open();

  void trsm(char side, char triangle, char transpose, char diagonal, int m,
            int n, T alpha, const T *a, int lda, T *b, int ldb) const;
  int potrf(char triangle, int n, T *a, int lda) const;
  int getrf(int m, int n, T *a, int lda, int *pivots) const;
  int geqrf(int m, int n, T *a, int lda, T *tau);
  int orgqr(int m, int n, int k, T *a, int lda, const T *tau);
  int syevd(char job, char triangle, int n, T *a, int lda, Real *w);
  int gesvd(char jobU, char jobVh, int m, int n, T *a, int lda, Real *s, T *u,
            int ldu, T *vh, int ldvh);

private:
  struct Functions;
  explicit Lapack(const Functions &functions) : functions(&functions) {}

  const Functions *functions;
  std::vector<T> work;
  std::vector<Real> realWork;
  std::vector<int> integerWork;
};

} // namespace fusion

#endif // FUSION_SUPPORT_LAPACK_H
