// The entry points of cuBLAS and cuSOLVER.

#ifndef FUSION_LIB_RUNTIME_CUDA_SOLVERS_H
#define FUSION_LIB_RUNTIME_CUDA_SOLVERS_H

#include "EntryPoint.h"

#include "fusion/Support/Tensor.h"

#include <cusolverDn.h>

#include <list>

namespace fusion::cuda {

/// A library whose routines come in one version for each element type. Those
/// differ only in what their pointers point to, so the f32 signature serves
/// all.
class TypedLibrary {
public:
  TypedLibrary(SharedLibrary file, ElementType type)
      : file(std::move(file)), type(type) {}
  TypedLibrary(const TypedLibrary &) = delete;
  TypedLibrary &operator=(const TypedLibrary &) = delete;

  const SharedLibrary &getFile() const { return file; }
  Error describeFailure(std::string_view call, int code) const;

protected:
  const char *spell(std::string_view library, std::string_view routine);

private:
  SharedLibrary file;
  ElementType type;
  std::list<std::string> names;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name.
#define FUSION_TYPED_ENTRY_POINT_AS(member, library, routine)                  \
  EntryPoint<Library, decltype(::library##S##routine)> member {                \
    *this, spell(#library, #routine)                                           \
  }
#define FUSION_TYPED_ENTRY_POINT(library, routine)                             \
  FUSION_TYPED_ENTRY_POINT_AS(routine, library, routine)
#define FUSION_WORKSPACE_QUERY(routine)                                        \
  FUSION_TYPED_ENTRY_POINT_AS(routine##Size, cusolverDn, routine##_bufferSize)
// NOLINTEND(bugprone-macro-parentheses)

class Cublas : public TypedLibrary {
  using Library = Cublas;

public:
  using TypedLibrary::TypedLibrary;
  static constexpr const char *fileName = "libcublas.so.13";
  static constexpr cublasStatus_t missingSymbol = CUBLAS_STATUS_INTERNAL_ERROR;

  FUSION_ENTRY_POINT(cublasCreate);
  FUSION_ENTRY_POINT(cublasDestroy);
  FUSION_ENTRY_POINT(cublasSetStream);
  FUSION_ENTRY_POINT(cublasSetWorkspace);
  FUSION_TYPED_ENTRY_POINT_AS(trsm, cublas, trsm_v2);
  FUSION_TYPED_ENTRY_POINT(cublas, trsmBatched);
  FUSION_TYPED_ENTRY_POINT(cublas, getrfBatched);
};

class Cusolver : public TypedLibrary {
  using Library = Cusolver;

public:
  using TypedLibrary::TypedLibrary;
  static constexpr const char *fileName = "libcusolver.so.12";
  static constexpr cusolverStatus_t missingSymbol =
      CUSOLVER_STATUS_INTERNAL_ERROR;

  FUSION_ENTRY_POINT(cusolverDnCreate);
  FUSION_ENTRY_POINT(cusolverDnDestroy);
  FUSION_ENTRY_POINT(cusolverDnSetStream);
  FUSION_ENTRY_POINT(cusolverDnCreateSyevjInfo);
  FUSION_ENTRY_POINT(cusolverDnDestroySyevjInfo);
  FUSION_ENTRY_POINT(cusolverDnCreateGesvdjInfo);
  FUSION_ENTRY_POINT(cusolverDnDestroyGesvdjInfo);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, potrf);
  FUSION_WORKSPACE_QUERY(potrf);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, potrfBatched);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, getrf);
  FUSION_WORKSPACE_QUERY(getrf);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, geqrf);
  FUSION_WORKSPACE_QUERY(geqrf);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, orgqr);
  FUSION_WORKSPACE_QUERY(orgqr);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, syevd);
  FUSION_WORKSPACE_QUERY(syevd);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, syevjBatched);
  FUSION_WORKSPACE_QUERY(syevjBatched);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, gesvd);
  FUSION_WORKSPACE_QUERY(gesvd);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, gesvdjBatched);
  FUSION_WORKSPACE_QUERY(gesvdjBatched);
};

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_SOLVERS_H
