// Ops that move, number and reduce elements.

#ifndef FUSION_STRUCTURE_OPS
#define FUSION_STRUCTURE_OPS

include "Base.td"

def Fusion_BroadcastOp : Fusion_ShapedOp<"broadcast", [Fusion_View]> {
  let summary = "Repeats a tensor along new and size-1 axes";
  let description = [{
    Operand axis `i` becomes result axis `dims[i]`; `dims` ascends. An axis of
    size 1 stretches. With `like`, the result takes that tensor's shape, which
    is how it gets a `?` size that the operand lacks.

    ```mlir
    %y = fusion.broadcast %bias like %x dims [1]
        : (tensor<64xf32>, tensor<?x64xf32>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Optional<Fusion_Tensor>:$like,
                       DenseI64ArrayAttr:$dims);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x (`like` $like^)? `dims` $dims" # signature;
}

def Fusion_ReshapeOp : Fusion_ShapedOp<"reshape", [Fusion_View, Fusion_Rearrangement]> {
  let summary = "Gives the same row-major elements another shape";
  let description = [{
    One `?` in the result is inferred from the element count. Several take the
    operand's `?` sizes, in order. With `like`, the result takes that tensor's
    shape.

    ```mlir
    %y = fusion.reshape %x : (tensor<?x8x64xf32>) -> tensor<?x512xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Optional<Fusion_Tensor>:$like);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x (`like` $like^)?" # signature;
}

def Fusion_TransposeOp : Fusion_ShapedOp<"transpose", [Fusion_View, Fusion_Rearrangement]> {
  let summary = "Permutes axes";
  let description = [{
    Result axis `i` is operand axis `perm[i]`.

    ```mlir
    %y = fusion.transpose %x perm [1, 0] : (tensor<3x5xf32>) -> tensor<5x3xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, DenseI64ArrayAttr:$perm);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x `perm` $perm" # signature;
}

def Fusion_SliceOp : Fusion_ShapedOp<"slice", [Fusion_View]> {
  let summary = "Takes a range of one axis";
  let description = [{
    Takes positions `from`, `from + step`, ... below `to`, where
    `0 <= from <= to <= size`.

    ```mlir
    %y = fusion.slice %x axis 1 from 0 to 64 step 2
        : (tensor<8x128xf32>) -> tensor<8x32xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Fusion_IntAttr:$axis,
                       Fusion_IntAttr:$from, Fusion_IntAttr:$to,
                       DefaultValuedAttr<Fusion_IntAttr, "1">:$step);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat =
      "$x `axis` $axis `from` $from `to` $to (`step` $step^)?" # signature;
}

def Fusion_PadOp : Fusion_ShapedOp<"pad"> {
  let summary = "Adds zeros along one axis";
  let description = [{
    Adds `low` zeros before the elements, `high` after them, and `interior`
    between each two.

    ```mlir
    %y = fusion.pad %x axis 0 low 1 high 2 interior 1
        : (tensor<3xf32>) -> tensor<8xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Fusion_IntAttr:$axis,
                       Fusion_IntAttr:$low, Fusion_IntAttr:$high,
                       DefaultValuedAttr<Fusion_IntAttr, "0">:$interior);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat =
      "$x `axis` $axis `low` $low `high` $high (`interior` $interior^)?" # signature;
}

def Fusion_ConcatOp : Fusion_ShapedOp<"concat", [Fusion_Rearrangement]> {
  let summary = "Joins tensors along one axis";
  let description = [{
    The operands agree in every other axis.

    ```mlir
    %y = fusion.concat %a, %b axis 1
        : (tensor<8x2xf32>, tensor<8x3xf32>) -> tensor<8x5xf32>
    ```
  }];
  let arguments = (ins Variadic<Fusion_Tensor>:$parts, Fusion_IntAttr:$axis);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$parts `axis` $axis" # signature;
}

def Fusion_IotaOp : Fusion_ShapedOp<"iota"> {
  let summary = "Each element's position along one axis";
  let description = [{
    Positions are rounded to a float type, and wrap in an integer type. With
    `like`, the result takes that tensor's shape.

    ```mlir
    %y = fusion.iota axis 1 : () -> tensor<4x8xi32>
    ```
  }];
  let arguments = (ins Optional<Fusion_Tensor>:$like, Fusion_IntAttr:$axis);
  let results = (outs Fusion_NumberTensor:$y);
  let assemblyFormat = "(`like` $like^)? `axis` $axis" # signature;
}

def Fusion_ReduceKind : Fusion_Enum<"ReduceKind", "sum, mean, max, min or prod", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Mean", 1, "mean">,
  I32EnumAttrCase<"Max", 2, "max">,
  I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"Prod", 4, "prod">
]>;

def Fusion_ReduceOp : Fusion_ShapedOp<"reduce"> {
  let summary = "The sum, mean, maximum, minimum or product over some axes";
  let description = [{
    The axes are dropped. Floats are reduced in f32 (f64 if the operand or the
    result is f64) and rounded once, to the result's type. NaN propagates. Over
    no elements, `sum` is 0, `mean` NaN, `max` -inf, `min` +inf and `prod` 1.

    Integers are signed and keep their type; their sums and products wrap, and
    they have no `mean`. On i1, `max` is "any" and `min` is "all".

    `whole` is internal. It keeps the order of each sum from depending on how
    many results there are.

    ```mlir
    %y = fusion.reduce sum %x axes [1] : (tensor<8x64xbf16>) -> tensor<8xbf16>
    ```
  }];
  let arguments = (ins Fusion_ReduceKind:$kind, Fusion_NumberTensor:$x,
                       DenseI64ArrayAttr:$axes, UnitAttr:$whole);
  let results = (outs Fusion_NumberTensor:$y);
  let assemblyFormat = "$kind $x `axes` $axes" # signature;
}

def Fusion_ViewAsRealOp : Fusion_ShapedOp<"view_as_real"> {
  let summary = "Complex values as pairs of reals";
  let description = [{
    Adds a last axis of 2: the real part, then the imaginary part.

    ```mlir
    %x = fusion.view_as_real %z : (tensor<8xcomplex<f32>>) -> tensor<8x2xf32>
    ```
  }];
  let arguments = (ins Fusion_ComplexTensor:$z);
  let results = (outs Fusion_WideFloatTensor:$x);
  let assemblyFormat = "$z" # signature;
}

def Fusion_ViewAsComplexOp : Fusion_ShapedOp<"view_as_complex"> {
  let summary = "Pairs of reals as complex values";
  let description = [{
    Drops a last axis of 2: the real part, then the imaginary part.

    ```mlir
    %z = fusion.view_as_complex %x : (tensor<8x2xf32>) -> tensor<8xcomplex<f32>>
    ```
  }];
  let arguments = (ins Fusion_WideFloatTensor:$x);
  let results = (outs Fusion_ComplexTensor:$z);
  let assemblyFormat = "$x" # signature;
}

def Fusion_BitsTensor : Fusion_TensorOf<[Fusion_Kind<"Integer">, Fusion_Kind<"Unsigned">],
    "a ranked tensor of a supported integer type, such as ui8 or i8">;

def Fusion_ReinterpretOp
    : Fusion_Op<"reinterpret", [Pure, Elementwise, SameOperandsAndResultShape]> {
  let summary = "Unsigned integers as signless ones, or the reverse";
  let description = [{
    Keeps the bits, and costs nothing in a kernel. `arith` takes only signless
    integers, so this is the way from a `ui8` to its ops, and back. Those with
    `ui` in their names then read the values as unsigned.

    ```mlir
    %bits = fusion.reinterpret %pixels : (tensor<?x3xui8>) -> tensor<?x3xi8>
    %x = arith.uitofp %bits : tensor<?x3xi8> to tensor<?x3xf32>
    ```
  }];
  let arguments = (ins Fusion_BitsTensor:$x);
  let results = (outs Fusion_BitsTensor:$y);
  let assemblyFormat = "$x" # signature;
  let hasVerifier = 1;
}

#endif // FUSION_STRUCTURE_OPS
