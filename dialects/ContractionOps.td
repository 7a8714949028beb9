// The dots that kernels compute, and the instructions that their loops need.

#ifndef FUSION_CONTRACTION_OPS
#define FUSION_CONTRACTION_OPS

include "Base.td"

def Fusion_ContractOp : Fusion_ShapedOp<"contract"> {
  let summary = "Internal: a dot that a kernel computes";
  let description = [{
    For each of a batch, the sums of products of each row of `a` with each row of
    `b`. They are in f32, or in f64 for f64, or in i32 for i8. Only FP8 operands may
    differ in type.

    With a `block`, `b` is i8, and `a` is i8 or f32. Each that is i8 has f32
    `scales` of its own shape, which are the same throughout each block of terms. A
    block's sum is multiplied by its scales, and the result is f32.

    If it is `invariant`, the order of a sum does not depend on the batch or on
    the rows of `a`.

    ```mlir
    %y = fusion.contract %a, %b : (tensor<1x8x64xbf16>, tensor<1x32x64xbf16>) -> tensor<1x8x32xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$a, Fusion_Tensor:$b, Variadic<Fusion_Tensor>:$scales,
                       DefaultValuedAttr<Fusion_IntAttr, "0">:$block, UnitAttr:$tf32,
                       UnitAttr:$invariant);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$a `,` $b (`times` $scales^)?" # signature;
  let extraClassDeclaration = [{
    /// A block is a power of two within these.
    static constexpr int64_t shortestBlock = 32, longestBlock = 256;

    /// What the products of `element`s are summed in.
    static ::mlir::Type getSumType(::mlir::Type element);
    /// Null if that operand has none.
    ::mlir::Value getAScales() { return getScales().size() == 2 ? getScales().front() : nullptr; }
    ::mlir::Value getBScales() { return getScales().empty() ? nullptr : getScales().back(); }
  }];
}

def Fusion_CopyAsyncOp : Fusion_Op<"copy_async"> {
  let summary = "Internal: starts to copy 16 bytes into shared memory";
  let description = [{
    Unless `exists`, it reads nothing and writes zeros. The bytes may be touched
    only once `wait_copies` has covered them. `distance` is added to the address, not
    to the offset, so that copies can share that.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$from, Index:$from_offset, Index:$distance,
                       Arg<AnyMemRef, "", [MemWrite]>:$to, Index:$to_offset, I1:$exists);
  let assemblyFormat = [{
    $from `[` $from_offset `+` $distance `]` `to` $to `[` $to_offset `]` `if` $exists attr-dict
    `:` type($from) `to` type($to)
  }];
}

def Fusion_CommitCopiesOp : Fusion_Op<"commit_copies"> {
  let summary = "Internal: makes a group of the copies that a thread has started";
  let assemblyFormat = "attr-dict";
}

def Fusion_WaitCopiesOp : Fusion_Op<"wait_copies"> {
  let summary = "Internal: waits for all but a thread's `pending` newest groups of copies";
  let arguments = (ins Fusion_IntAttr:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def Fusion_LoadFragmentOp : Fusion_Op<"load_fragment"> {
  let summary = "Internal: a warp loads four matrices of 8 lines by 16 bytes";
  let description = [{
    Each thread gives the offset of one line, and gets a word of each matrix.
    `transposed` takes the matrices as 8 by 8 elements of 16 bits. `distance` is
    kept apart so that the instruction can hold it.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$from, Index:$offset, Index:$distance,
                       UnitAttr:$transposed);
  let results = (outs VectorOfLengthAndType<[4], [I32]>:$words);
  let assemblyFormat = [{
    $from `[` $offset `+` $distance `]` attr-dict `:` type($from) `to` type($words)
  }];
}

def Fusion_MmaOp : Fusion_Op<"mma", [Pure, AllTypesMatch<["c", "d"]>]> {
  let summary = "Internal: a warp adds the product of two fragments to 16 by 8 sums";
  let description = [{
    Each row and column has 32 bytes of terms. f32 terms are taken as tf32.
  }];
  let arguments = (ins VectorOfLengthAndType<[4], [I32]>:$a, VectorOfLengthAndType<[2], [I32]>:$b,
                       VectorOfLengthAndType<[4], [F32, I32]>:$c,
                       TypeAttrOf<Fusion_Element>:$a_type, TypeAttrOf<Fusion_Element>:$b_type);
  let results = (outs VectorOfLengthAndType<[4], [F32, I32]>:$d);
  let assemblyFormat = "$a `,` $b `,` $c" # signature;
}

def Fusion_MultiplyWordsOp : Fusion_Op<"multiply_words",
    [Pure, AllTypesMatch<["a", "b"]>, AllShapesMatch<["a", "c"]>, AllTypesMatch<["c", "d"]>]> {
  let summary = "Internal: adds several products to each lane";
  let description = [{
    Each lane of `a` and of `b` holds two terms: i16 if the sums are i32, and bf16
    if they are f32. With `bytes` it holds four, and those of `b` are unsigned. For
    a CPU without VNNI they must be below 128.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1], [I32]>:$a, FixedVectorOfRankAndType<[1], [I32]>:$b,
                       FixedVectorOfRankAndType<[1], [F32, I32]>:$c, UnitAttr:$bytes);
  let results = (outs FixedVectorOfRankAndType<[1], [F32, I32]>:$d);
  let assemblyFormat = "$a `,` $b `,` $c attr-dict `:` type($a) `to` type($c)";
}

#endif // FUSION_CONTRACTION_OPS
