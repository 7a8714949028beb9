// The entry points of cuBLAS and cuSOLVER.

#ifndef FUSION_LIB_RUNTIME_CUDA_SOLVERS_H
#define FUSION_LIB_RUNTIME_CUDA_SOLVERS_H

#include "EntryPoint.h"

#include "fusion/Runtime/CUDA/LapackChoice.h"

#include <cusolverDn.h>

#include <tuple>

namespace fusion::cuda {

/// A library whose routines come in one version for each element type.
class TypedLibrary {
public:
  TypedLibrary(SharedLibrary file, ElementType type)
      : file(std::move(file)), type(type) {}
  TypedLibrary(const TypedLibrary &) = delete;
  TypedLibrary &operator=(const TypedLibrary &) = delete;

  const SharedLibrary &getFile() const { return file; }
  ElementType getType() const { return type; }
  Error describeFailure(std::string_view call, int code) const;

private:
  SharedLibrary file;
  ElementType type;
};

/// The version of a routine for the library's type. `Versions` are the S, D, C
/// and Z signatures, and a call's arguments must convert to those of each.
template <typename Library, typename... Versions>
class TypedEntryPoint {
public:
  TypedEntryPoint(const Library &library, std::string_view prefix,
                  std::string_view routine)
      : type(library.getType()), name(spellFunction(prefix, type, routine)),
        versions(EntryPoint<Library, Versions>(library, name.c_str())...) {}
  TypedEntryPoint(const TypedEntryPoint &) = delete;

  Status operator()(auto... arguments) const {
    const auto &[s, d, c, z] = versions;
    if (isComplex(type))
      return type == ElementType::ComplexF32 ? c(arguments...)
                                             : z(arguments...);
    return type == ElementType::F32 ? s(arguments...) : d(arguments...);
  }

private:
  ElementType type;
  std::string name;
  std::tuple<EntryPoint<Library, Versions>...> versions;
};

// `real` and `complex` are the routine's names for those types.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name.
#define FUSION_TYPED_ENTRY_POINT_AS(member, library, real, complex)            \
  TypedEntryPoint<                                                             \
      Library, decltype(::library##S##real), decltype(::library##D##real),     \
      decltype(::library##C##complex), decltype(::library##Z##complex)>        \
      member {                                                                 \
    *this, #library, #real                                                     \
  }
#define FUSION_TYPED_ENTRY_POINT(library, routine)                             \
  FUSION_TYPED_ENTRY_POINT_AS(routine, library, routine, routine)
#define FUSION_ROUTINE_WITH_WORKSPACE(real, complex)                           \
  FUSION_TYPED_ENTRY_POINT_AS(real, cusolverDn, real, complex);                \
  FUSION_TYPED_ENTRY_POINT_AS(real##Size, cusolverDn, real##_bufferSize,       \
                              complex##_bufferSize)
// NOLINTEND(bugprone-macro-parentheses)

class Cublas : public TypedLibrary {
  using Library = Cublas;

public:
  using TypedLibrary::TypedLibrary;
  static constexpr cublasStatus_t missingSymbol = CUBLAS_STATUS_INTERNAL_ERROR;

  FUSION_ENTRY_POINT(cublasCreate);
  FUSION_ENTRY_POINT(cublasDestroy);
  FUSION_ENTRY_POINT(cublasSetStream);
  FUSION_ENTRY_POINT(cublasSetWorkspace);
  FUSION_TYPED_ENTRY_POINT_AS(trsm, cublas, trsm_v2, trsm_v2);
  FUSION_TYPED_ENTRY_POINT(cublas, trsmBatched);
  FUSION_TYPED_ENTRY_POINT(cublas, getrfBatched);
};

class Cusolver : public TypedLibrary {
  using Library = Cusolver;

public:
  using TypedLibrary::TypedLibrary;
  static constexpr cusolverStatus_t missingSymbol =
      CUSOLVER_STATUS_INTERNAL_ERROR;

  FUSION_ENTRY_POINT(cusolverDnCreate);
  FUSION_ENTRY_POINT(cusolverDnDestroy);
  FUSION_ENTRY_POINT(cusolverDnSetStream);
  FUSION_ENTRY_POINT(cusolverDnCreateSyevjInfo);
  FUSION_ENTRY_POINT(cusolverDnDestroySyevjInfo);
  FUSION_ENTRY_POINT(cusolverDnCreateGesvdjInfo);
  FUSION_ENTRY_POINT(cusolverDnDestroyGesvdjInfo);
  FUSION_ROUTINE_WITH_WORKSPACE(potrf, potrf);
  FUSION_TYPED_ENTRY_POINT(cusolverDn, potrfBatched);
  FUSION_ROUTINE_WITH_WORKSPACE(getrf, getrf);
  FUSION_ROUTINE_WITH_WORKSPACE(geqrf, geqrf);
  FUSION_ROUTINE_WITH_WORKSPACE(orgqr, ungqr);
  FUSION_ROUTINE_WITH_WORKSPACE(syevd, heevd);
  FUSION_ROUTINE_WITH_WORKSPACE(syevjBatched, heevjBatched);
  FUSION_ROUTINE_WITH_WORKSPACE(gesvd, gesvd);
  FUSION_ROUTINE_WITH_WORKSPACE(gesvdjBatched, gesvdjBatched);
};

} // namespace fusion::cuda

#endif // FUSION_LIB_RUNTIME_CUDA_SOLVERS_H
