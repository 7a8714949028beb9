// The host's BLAS and LAPACK, which are loaded at run time so that all else
// works without.

#ifndef FUSION_SUPPORT_BLAS_H
#define FUSION_SUPPORT_BLAS_H

#include "fusion/Support/SharedLibrary.h"

namespace fusion {

class Blas {
public:
  /// The wheel's OpenBLAS, or else the system's.
  static const Result<Blas> &getWithCblas();
  /// The same with LAPACKE, unless `$FUSION_LAPACKE` names another.
  static const Result<Blas> &getWithLapacke();

  template <typename Function>
  Status bind(const std::string &name, Function *&function) const {
    // The wheel's is SciPy's build, which keeps its symbols apart.
    if (file.bind(("scipy_" + name).c_str(), function))
      return {};
    return file.bind(name.c_str(), function);
  }

  /// While it lives, this thread's calls use no other thread: OpenBLAS's would
  /// compete with ours, and its sums depend on their number. The host may use
  /// the same library, so the count is put back afterwards.
  class SerialScope {
  public:
    explicit SerialScope(const Blas &blas);
    ~SerialScope();
    SerialScope(const SerialScope &) = delete;

  private:
    const Blas &blas;
    int outerCount = 1;
  };

private:
  struct SharedCount;
  explicit Blas(SharedLibrary file);
  static Result<Blas> open(const std::vector<std::string> &candidates);

  SharedLibrary file;
  /// Null for a library that is not OpenBLAS.
  int (*getThreads)() = nullptr;
  void (*setThreads)(int) = nullptr;
  /// Null if each thread has a count of its own.
  SharedCount *shared = nullptr;
};

} // namespace fusion

#endif // FUSION_SUPPORT_BLAS_H
