// Dense factorizations and solves. Leading axes are a batch.

#ifndef FUSION_LINEAR_ALGEBRA_OPS
#define FUSION_LINEAR_ALGEBRA_OPS

include "Base.td"

def Fusion_FieldTensor : Fusion_TensorOf<[F32, F64] # Fusion_Complexes,
    "a ranked tensor of f32, f64, complex<f32> or complex<f64>">;
def Fusion_I32Tensor : Fusion_TensorOf<[I32], "a ranked tensor of i32">;

class Fusion_LinearAlgebraOp<string mnemonic, list<Trait> traits = []>
    : Fusion_ShapedOp<mnemonic, traits # [Fusion_LinearAlgebraOpInterface]> {
  let assemblyFormat = "operands" # signature;
}

def Fusion_TriangularSolveOp : Fusion_LinearAlgebraOp<"triangular_solve"> {
  let summary = "Solves triangular systems";
  let description = [{
    Solves `op(a) x = b` with `left_side`, and `x op(a) = b` without. `op`
    transposes under `transpose`, and also conjugates under `conjugate`, which
    needs `transpose`. Only one triangle of `a` is read, and under
    `unit_diagonal` its diagonal is taken as ones. A zero on the diagonal gives
    infinities or NaN.

    ```mlir
    %x = fusion.triangular_solve %a, %b {left_side, lower}
        : (tensor<?x8x8xf32>, tensor<?x8x3xf32>) -> tensor<?x8x3xf32>
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a, Fusion_FieldTensor:$b,
                       UnitAttr:$left_side, UnitAttr:$lower, UnitAttr:$transpose,
                       UnitAttr:$conjugate, UnitAttr:$unit_diagonal);
  let results = (outs Fusion_FieldTensor:$x);
}

def Fusion_CholeskyOp : Fusion_LinearAlgebraOp<"cholesky"> {
  let summary = "Factors positive definite matrices";
  let description = [{
    `a = l l^H` under `lower`, else `a = u^H u`. It reads that triangle of `a`,
    and zeroes the factor's other one. `info` is 0, or the order of the first
    leading minor that is not positive definite or not finite. Then the factor
    is all NaN.

    ```mlir
    %l, %info = fusion.cholesky %a {lower}
        : (tensor<?x8x8xf32>) -> (tensor<?x8x8xf32>, tensor<?xi32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a, UnitAttr:$lower);
  let results = (outs Fusion_FieldTensor:$factor, Fusion_I32Tensor:$info);
}

def Fusion_LuOp : Fusion_LinearAlgebraOp<"lu"> {
  let summary = "LU factorization, with partial pivoting";
  let description = [{
    `lu` holds `u`, and below its diagonal `l`, whose own diagonal is ones. Step
    `i` swapped row `i` with row `pivots[i]`, counting both from 1. `info` is 0,
    or the position, from 1, of the first zero on `u`'s diagonal. A matrix that
    is not finite gives NaN, and an `info` of `min(m, n) + 1`.

    ```mlir
    %lu, %pivots, %info = fusion.lu %a
        : (tensor<8x5xf64>) -> (tensor<8x5xf64>, tensor<5xi32>, tensor<i32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a);
  let results = (outs Fusion_FieldTensor:$lu, Fusion_I32Tensor:$pivots,
                      Fusion_I32Tensor:$info);
}

def Fusion_GeqrfOp : Fusion_LinearAlgebraOp<"geqrf"> {
  let summary = "QR factorization, with Q as Householder reflectors";
  let description = [{
    R is `r`'s upper triangle. Q is the product of the reflectors
    `I - tau[i] v v^H`, where `v` is `i` zeros, a one, and then column `i` of `r`
    below the diagonal. A matrix that is not finite gives NaN, and an `info` of
    `min(m, n) + 1`.

    ```mlir
    %r, %tau, %info = fusion.geqrf %a
        : (tensor<8x5xf64>) -> (tensor<8x5xf64>, tensor<5xf64>, tensor<i32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a);
  let results = (outs Fusion_FieldTensor:$r, Fusion_FieldTensor:$tau,
                      Fusion_I32Tensor:$info);
}

def Fusion_HouseholderProductOp : Fusion_LinearAlgebraOp<"householder_product"> {
  let summary = "The Q that `geqrf`'s reflectors stand for";
  let description = [{
    The first `n` columns of the product of `k` reflectors, where `r` is `m` by
    `n`, `tau` has `k` elements, and `k <= n <= m`. Pad `r` to a square for the
    whole of Q; slice a wide `r` to one. Reflectors that are not finite give NaN,
    and an `info` of `n + 1`.

    ```mlir
    %q, %info = fusion.householder_product %r, %tau
        : (tensor<8x5xf64>, tensor<5xf64>) -> (tensor<8x5xf64>, tensor<i32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$r, Fusion_FieldTensor:$tau);
  let results = (outs Fusion_FieldTensor:$q, Fusion_I32Tensor:$info);
}

def Fusion_EighOp : Fusion_LinearAlgebraOp<"eigh"> {
  let summary = "Eigenvalues and eigenvectors of Hermitian matrices";
  let description = [{
    `a = v diag(w) v^H`, with `w` real and ascending. It reads one triangle of
    `a`. Each column of `v` is unique only up to its sign or phase. `info` is
    `n + 1` if the triangle is not finite, and positive if the iteration fails.
    Then `w` and `v` are NaN.

    ```mlir
    %w, %v, %info = fusion.eigh %a {lower}
        : (tensor<8x8xf32>) -> (tensor<8xf32>, tensor<8x8xf32>, tensor<i32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a, UnitAttr:$lower);
  let results = (outs Fusion_WideFloatTensor:$w, Fusion_FieldTensor:$v,
                      Fusion_I32Tensor:$info);
}

def Fusion_SvdOp : Fusion_LinearAlgebraOp<"svd"> {
  let summary = "Singular value decomposition";
  let description = [{
    `a = u diag(s) vh`, with `s` real and descending. `u` has `min(m, n)` columns
    and `vh` as many rows; under `full_matrices` both are square. `info` is
    `min(m, n) + 1` if the matrix is not finite, and positive if the iteration
    fails. Then `s`, `u` and `vh` are NaN.

    ```mlir
    %s, %u, %vh, %info = fusion.svd %a : (tensor<8x5xf32>)
        -> (tensor<5xf32>, tensor<8x5xf32>, tensor<5x5xf32>, tensor<i32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a, UnitAttr:$full_matrices);
  let results = (outs Fusion_WideFloatTensor:$s, Fusion_FieldTensor:$u,
                      Fusion_FieldTensor:$vh, Fusion_I32Tensor:$info);
}

def Fusion_SingularValuesOp : Fusion_LinearAlgebraOp<"singular_values"> {
  let summary = "The `s` and `info` of `svd`";
  let description = [{
    ```mlir
    %s, %info = fusion.singular_values %a
        : (tensor<8x5xf32>) -> (tensor<5xf32>, tensor<i32>)
    ```
  }];
  let arguments = (ins Fusion_FieldTensor:$a);
  let results = (outs Fusion_WideFloatTensor:$s, Fusion_I32Tensor:$info);
}

def Fusion_Routine : Fusion_Enum<"Routine", "LAPACK routine", [
  I32EnumAttrCase<"Trsm", 0, "trsm">,
  I32EnumAttrCase<"Potrf", 1, "potrf">,
  I32EnumAttrCase<"Getrf", 2, "getrf">,
  I32EnumAttrCase<"Geqrf", 3, "geqrf">,
  I32EnumAttrCase<"Orgqr", 4, "orgqr">,
  I32EnumAttrCase<"Syevd", 5, "syevd">,
  I32EnumAttrCase<"Syevj", 6, "syevj">,
  I32EnumAttrCase<"Gesvd", 7, "gesvd">,
  I32EnumAttrCase<"Gesvdj", 8, "gesvdj">
]>;

def Fusion_LapackOp : Fusion_LinearAlgebraOp<"lapack",
    [DeclareOpInterfaceMethods<Fusion_LibraryCallOpInterface, ["getOverwritten"]>]> {
  let summary = "Internal: one library routine, on each matrix of a batch";
  let description = [{
    Matrices are column-major, so one of `m` rows and `n` columns has the shape
    `[..., n, m]`. None is empty. The first result is written over the first
    operand, and is unspecified wherever the routine leaves it so.

    | Routine | Operands | Results |
    |---|---|---|
    | `trsm` | `b`, `a` | `x` |
    | `potrf` | `a` | the factor's triangle, `info` |
    | `getrf`, `geqrf` | `a` | the factors, pivots or `tau`, `info` |
    | `orgqr` | `r`, `tau` | `q`, `info` |
    | `syevd`, `syevj` | `a` | `v` under `vectors`, `w`, `info` |
    | `gesvd` | `a`, with `m >= n` | nothing, `s`, `u` and `v^H` under `vectors`, `info` |
    | `gesvdj` | `a`, with `32 >= m >= n` | nothing, `s`, square `u` and `v` that only `vectors` fills, `info` |

    ```mlir
    %u, %info = fusion.lapack potrf %a
        : (tensor<4x8x8xf32>) -> (tensor<4x8x8xf32>, tensor<4xi32>)
    ```
  }];
  let arguments = (ins Fusion_Routine:$routine, Fusion_FieldTensor:$a,
                       Optional<Fusion_FieldTensor>:$other,
                       UnitAttr:$left_side, UnitAttr:$lower, UnitAttr:$transpose,
                       UnitAttr:$conjugate, UnitAttr:$unit_diagonal,
                       UnitAttr:$vectors, UnitAttr:$full_matrices);
  let results = (outs Variadic<Fusion_Tensor>:$outputs);
  let assemblyFormat = "$routine $a (`,` $other^)?" # signature;
  let extraClassDeclaration = [{
    /// The most rows and columns that the batched Jacobi routines get.
    static constexpr int64_t jacobiLimit = 32;
    /// Gives the op the results that its routine has. Its operands must fit.
    static LapackOp create(::mlir::ImplicitLocOpBuilder &builder, Routine routine,
                           ::mlir::ValueRange operands,
                           ::llvm::ArrayRef<std::pair<::llvm::StringRef, bool>> flags);
  }];
}

#endif // FUSION_LINEAR_ALGEBRA_OPS
