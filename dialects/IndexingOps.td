// Ops that choose elements by their positions, or find positions.

#ifndef FUSION_INDEXING_OPS
#define FUSION_INDEXING_OPS

include "Base.td"

def Fusion_IndexTensor : Fusion_TensorOf<[I32, I64], "a ranked tensor of i32 or i64">;

class Fusion_GatherOpBase<string mnemonic> : Fusion_CompositeOp<mnemonic> {
  let arguments = (ins Fusion_Tensor:$x, Fusion_IndexTensor:$indices,
                       Fusion_IntAttr:$axis);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x `,` $indices `axis` $axis" # signature;
}

def Fusion_GatherOp : Fusion_GatherOpBase<"gather"> {
  let summary = "The slices of one axis at some indices";
  let description = [{
    NumPy's `take`: the indices' axes, of any rank, replace `axis`. An index that
    is negative or too large gives NaN, or 0 for integers.

    ```mlir
    %rows = fusion.gather %table, %tokens axis 0
        : (tensor<50257x768xbf16>, tensor<?x?xi64>) -> tensor<?x?x768xbf16>
    ```
  }];
}

def Fusion_GatherAlongOp : Fusion_GatherOpBase<"gather_along"> {
  let summary = "The elements of each line along one axis, at its own indices";
  let description = [{
    NumPy's `take_along_axis`. The indices have the operand's sizes, but for that
    of `axis`, and the result has their shape. Bad indices are as for `gather`.

    ```mlir
    %picked = fusion.gather_along %logits, %labels axis 1
        : (tensor<?x1000xf32>, tensor<?x1xi64>) -> tensor<?x1xf32>
    ```
  }];
}

def Fusion_ScatterKind : Fusion_Enum<"ScatterKind", "set or add", [
  I32EnumAttrCase<"Set", 0, "set">,
  I32EnumAttrCase<"Add", 1, "add">
]>;

class Fusion_ScatterOpBase<string mnemonic> : Fusion_CompositeOp<mnemonic> {
  let arguments = (ins Fusion_ScatterKind:$kind, Fusion_Tensor:$x,
                       Fusion_IndexTensor:$indices, Fusion_Tensor:$updates,
                       Fusion_IntAttr:$axis);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$kind $x `,` $indices `,` $updates `axis` $axis" # signature;
}

def Fusion_ScatterOp : Fusion_ScatterOpBase<"scatter"> {
  let summary = "Sets, or adds to, the elements that `gather` would read";
  let description = [{
    `updates` has the shape that `gather` would give. An index that is negative
    or too large changes nothing. Into a donated argument, it runs in place.

    With `set`, the last in row-major order of the updates for one place wins,
    and only it has a gradient. With `add`, they are added in that order; floats
    are summed in f32 (f64 for f64) and rounded once. FP8, `ui8` and i1 can only
    be set.

    ```mlir
    %new = fusion.scatter set %cache, %positions, %keys axis 1
        : (tensor<8x4096x64xf16>, tensor<?xi32>, tensor<8x?x64xf16>) -> tensor<8x4096x64xf16>
    ```
  }];
}

def Fusion_ScatterAlongOp : Fusion_ScatterOpBase<"scatter_along"> {
  let summary = "Sets, or adds to, the elements that `gather_along` would read";
  let description = [{
    As `scatter`, but `updates` has the indices' shape.

    ```mlir
    %y = fusion.scatter_along add %x, %indices, %updates axis 1
        : (tensor<8x100xf32>, tensor<8x5xi32>, tensor<8x5xf32>) -> tensor<8x100xf32>
    ```
  }];
}

class Fusion_ArgExtremumOp<string mnemonic, string word> : Fusion_CompositeOp<mnemonic> {
  let summary = "The position of the " # word # " element along one axis";
  let description = [{
    The axis is dropped, and must not be empty. The first of equal values wins,
    and so does the first NaN. Integers are signed, but true is above false.

    ```mlir
    %at = fusion.}] # mnemonic # [{ %x axis 1 : (tensor<8x1000xf32>) -> tensor<8xi64>
    ```
  }];
  let arguments = (ins Fusion_NumberTensor:$x, Fusion_IntAttr:$axis);
  let results = (outs Fusion_IndexTensor:$y);
  let assemblyFormat = "$x `axis` $axis" # signature;
}

def Fusion_ArgmaxOp : Fusion_ArgExtremumOp<"argmax", "largest">;
def Fusion_ArgminOp : Fusion_ArgExtremumOp<"argmin", "smallest">;

def Fusion_CumsumOp : Fusion_CompositeOp<"cumsum", [AllTypesMatch<["x", "y"]>]> {
  let summary = "The running sums along one axis";
  let description = [{
    Each includes its own element. Floats are summed in f32 (f64 for f64), and
    each result is rounded once. Integers wrap.

    ```mlir
    %y = fusion.cumsum %x axis 1 : tensor<8x1000xf32>
    ```
  }];
  let arguments = (ins Fusion_NumberTensor:$x, Fusion_IntAttr:$axis);
  let results = (outs Fusion_NumberTensor:$y);
  let assemblyFormat = "$x `axis` $axis attr-dict `:` type($x)";
}

def Fusion_ReverseOp : Fusion_CompositeOp<"reverse", [AllTypesMatch<["x", "y"]>]> {
  let summary = "Reverses one axis";
  let description = [{
    ```mlir
    %y = fusion.reverse %x axis 1 : tensor<8x1000xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Fusion_IntAttr:$axis);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x `axis` $axis attr-dict `:` type($x)";
}

def Fusion_TakeOp : Fusion_ShapedOp<"take"> {
  let summary = "Internal: what both gathers become in a kernel";
  let description = [{
    The indices have the result's shape, in which some axes stand in place of
    `axis`. A bad index reads that axis's last element.
  }];
  let arguments = (ins Fusion_Tensor:$x, Fusion_IndexTensor:$indices,
                       Fusion_IntAttr:$axis);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x `,` $indices `axis` $axis" # signature;
}

def Fusion_PutOp : Fusion_ShapedOp<"put", [Fusion_SweepOpInterface]> {
  let summary = "Internal: what both scatters become";
  let description = [{
    It writes over `x`, and adds in its own type.
  }];
  let arguments = (ins Fusion_ScatterKind:$kind, Fusion_Tensor:$x,
                       Fusion_IndexTensor:$indices, Fusion_Tensor:$updates,
                       Fusion_IntAttr:$axis, UnitAttr:$along);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$kind $x `,` $indices `,` $updates `axis` $axis" # signature;
}

def Fusion_ScanOp : Fusion_ShapedOp<"scan",
    [AllTypesMatch<["x", "y"]>, Fusion_SweepOpInterface]> {
  let summary = "Internal: a `cumsum` that adds one element after another";
  let arguments = (ins Fusion_NumberTensor:$x, Fusion_IntAttr:$axis);
  let results = (outs Fusion_NumberTensor:$y);
  let assemblyFormat = "$x `axis` $axis attr-dict `:` type($x)";
}

#endif // FUSION_INDEXING_OPS
