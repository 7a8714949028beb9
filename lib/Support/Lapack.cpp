// LAPACKE's `_work` functions pass column-major arguments straight through.
// Their signatures are spelled here, so that a build needs no LAPACK.

#include "fusion/Support/Lapack.h"

#include <algorithm>
#include <climits>
#include <functional>

using namespace fusion;

static constexpr int columnMajor = 102;

std::string fusion::spellRoutine(ElementType type, std::string_view routine) {
  bool isDouble = getPartType(type) == ElementType::F64;
  if (!isComplex(type))
    return fmt::format("{}{}", isDouble ? 'd' : 's', routine);
  std::string_view kind = routine.substr(0, 2);
  kind = kind == "sy" ? "he" : kind == "or" ? "un" : kind;
  return fmt::format("{}{}{}", isDouble ? 'z' : 'c', kind, routine.substr(2));
}

template <typename T>
struct Lapack<T>::Functions {
  template <typename IfReal, typename IfComplex>
  using Either = std::conditional_t<isComplex, IfComplex, IfReal>;
  template <typename... Work>
  using Syevd = int(int, char, char, int, T *, int, Real *, Work...);
  template <typename... Work>
  using Gesvd = int(int, char, char, int, int, T *, int, Real *, T *, int, T *,
                    int, Work...);

  static Result<Functions> bind();

  void (*trsm)(int, int, int, int, int, int, int, Either<T, const T *>,
               const T *, int, T *, int);
  int (*potrf)(int, char, int, T *, int);
  int (*getrf)(int, int, int, T *, int, int *);
  int (*geqrf)(int, int, int, T *, int, T *, T *, int);
  int (*orgqr)(int, int, int, int, T *, int, const T *, T *, int);
  Either<Syevd<T *, int, int *, int>, Syevd<T *, int, Real *, int, int *, int>>
      *syevd;
  Either<Gesvd<T *, int>, Gesvd<T *, int, Real *>> *gesvd;
};

template <typename T>
auto Lapack<T>::Functions::bind() -> Result<Functions> {
  const Result<Blas> &library = Blas::getWithLapacke();
  FUSION_TRY(library);
  constexpr bool isDouble = std::is_same_v<Real, double>;
  using enum ElementType;
  ElementType type =
      isComplex ? (isDouble ? ComplexF64 : ComplexF32) : (isDouble ? F64 : F32);
  auto find = [&](const char *routine, auto &function) {
    std::string name = "LAPACKE_" + spellRoutine(type, routine) + "_work";
    return library->bind(name, function);
  };
  Functions all{};
  std::string trsmName = "cblas_" + spellRoutine(type, "trsm");
  for (const Status &status :
       {library->bind(trsmName, all.trsm), find("potrf", all.potrf),
        find("getrf", all.getrf), find("geqrf", all.geqrf),
        find("orgqr", all.orgqr), find("syevd", all.syevd),
        find("gesvd", all.gesvd)})
    FUSION_TRY(status);
  return all;
}

template <typename T>
Result<Lapack<T>> Lapack<T>::open() {
  static const Result<Functions> functions = Functions::bind();
  FUSION_TRY(functions);
  return Lapack(*functions);
}

/// Gives `work` the size that a query has answered, and returns that.
template <typename T>
static int reserve(std::vector<T> &work, T answer) {
  // The answer may be a float, which may have been rounded down.
  double size = std::real(answer) * (1 + 0x1p-22) + 1;
  work.resize(static_cast<size_t>(std::min<double>(size, INT_MAX)));
  return static_cast<int>(work.size());
}

/// `call(work, size)` is a query if `size` is -1.
template <typename T, typename Call>
static int callWithWorkspace(std::vector<T> &work, Call call) {
  T answer{};
  call(&answer, -1);
  int size = reserve(work, answer);
  return call(work.data(), size);
}

template <typename T>
void Lapack<T>::trsm(char side, char triangle, char transpose, char diagonal,
                     int m, int n, T alpha, const T *a, int lda, T *b,
                     int ldb) const {
  // CBLAS numbers each set of letters from its own base.
  auto encode = [](int base, std::string_view letters, char letter) {
    return base + static_cast<int>(letters.find(letter));
  };
  auto call = [&](auto factor) {
    functions->trsm(columnMajor, encode(141, "LR", side),
                    encode(121, "UL", triangle), encode(111, "NTC", transpose),
                    encode(131, "NU", diagonal), m, n, factor, a, lda, b, ldb);
  };
  if constexpr (isComplex)
    call(&alpha);
  else
    call(alpha);
}

template <typename T>
int Lapack<T>::potrf(char triangle, int n, T *a, int lda) const {
  return functions->potrf(columnMajor, triangle, n, a, lda);
}

template <typename T>
int Lapack<T>::getrf(int m, int n, T *a, int lda, int *pivots) const {
  return functions->getrf(columnMajor, m, n, a, lda, pivots);
}

template <typename T>
int Lapack<T>::geqrf(int m, int n, T *a, int lda, T *tau) {
  return callWithWorkspace(work, [&](T *space, int size) {
    return functions->geqrf(columnMajor, m, n, a, lda, tau, space, size);
  });
}

template <typename T>
int Lapack<T>::orgqr(int m, int n, int k, T *a, int lda, const T *tau) {
  return callWithWorkspace(work, [&](T *space, int size) {
    return functions->orgqr(columnMajor, m, n, k, a, lda, tau, space, size);
  });
}

template <typename T>
int Lapack<T>::syevd(char job, char triangle, int n, T *a, int lda, Real *w) {
  auto call = std::bind_front(functions->syevd, columnMajor, job, triangle, n,
                              a, lda, w);
  T numbers{};
  Real reals{};
  int integers = 0;
  if constexpr (isComplex)
    call(&numbers, -1, &reals, -1, &integers, -1);
  else
    call(&numbers, -1, &integers, -1);
  int size = reserve(work, numbers), realSize = reserve(realWork, reals);
  integerWork.resize(integers);
  if constexpr (isComplex)
    return call(work.data(), size, realWork.data(), realSize,
                integerWork.data(), integers);
  else
    return call(work.data(), size, integerWork.data(), integers);
}

template <typename T>
int Lapack<T>::gesvd(char jobU, char jobVh, int m, int n, T *a, int lda,
                     Real *s, T *u, int ldu, T *vh, int ldvh) {
  auto call = std::bind_front(functions->gesvd, columnMajor, jobU, jobVh, m, n,
                              a, lda, s, u, ldu, vh, ldvh);
  if constexpr (isComplex) {
    realWork.resize(5 * std::min(m, n) + 1);
    return callWithWorkspace(work, [&](T *space, int size) {
      return call(space, size, realWork.data());
    });
  } else {
    return callWithWorkspace(work, call);
  }
}

template class fusion::Lapack<float>;
template class fusion::Lapack<double>;
template class fusion::Lapack<std::complex<float>>;
template class fusion::Lapack<std::complex<double>>;
