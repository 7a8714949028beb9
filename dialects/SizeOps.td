// Sizes that a program takes when it runs, and the ops that need them.

#ifndef FUSION_SIZEOPS
#define FUSION_SIZEOPS

include "Attributes.td"
include "mlir/IR/TensorEncoding.td"

def Fusion_SizeAttr : AttrDef<Fusion_Dialect, "Size"> {
  let mnemonic = "size";
  let summary = "A formula in the sizes that a program takes when it runs";
  let description = [{
    It is made of integers, names, `+`, `-`, `*`, and `div`, `mod`, `min` and
    `max` of two formulas. A name is `n` and a number, and may have a range.

    ```mlir
    #fusion.size<div(n0[1, 4096] + 15, 16) * 16>
    ```
  }];
  let parameters = (ins Fusion_SizeParameter<"">:$value);
  let assemblyFormat = "`<` $value `>`";
  let returnType = "::fusion::Size";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::fusion::SizeAttr::get($_builder.getContext(), $0)";
}

def Fusion_SizesAttr : AttrDef<Fusion_Dialect, "Sizes",
    [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let mnemonic = "sizes";
  let summary = "A formula for each `?` of a tensor type";
  let description = [{
    As a type's encoding, this says how its sizes relate to those of others.

    ```mlir
    tensor<?x?x64xf32, #fusion.sizes<n0, n1 + 1>>
    ```
  }];
  let parameters = (ins AttrParameter<"::fusion::Sizes", "", "::llvm::ArrayRef<::fusion::Size>">:$values);
  let hasCustomAssemblyFormat = 1;
}

def Fusion_RequirementAttr : AttrDef<Fusion_Dialect, "Requirement"> {
  let mnemonic = "requirement";
  let summary = "Internal: a formula that no run may make negative";
  let parameters = (ins Fusion_SizeParameter<"">:$slack, StringRefParameter<"What needs it">:$reason);
  let assemblyFormat = "`<` $slack `,` $reason `>`";
}

def Fusion_CastOp : Fusion_ShapedOp<"cast", [SameOperandsAndResultElementType]> {
  let summary = "Internal: the same tensor, with other names for its sizes";
  let description = [{
    ```mlir
    %y = fusion.cast %x : (tensor<?x8xf32>) -> tensor<?x8xf32, #fusion.sizes<n0>>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x" # signature;
}

def Fusion_SplatOp : Fusion_ShapedOp<"splat"> {
  let summary = "Internal: a constant whose type has named sizes";
  let description = [{
    ```mlir
    %y = fusion.splat dense<1.0> : tensor<f32> to tensor<?xf32, #fusion.sizes<n0>>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$value attr-dict `to` type($y)";
}

def Fusion_SizeOp : Fusion_ShapedOp<"size"> {
  let summary = "Internal: the value of a formula";
  let description = [{
    A kernel takes it as a parameter, even if it is a plain number.

    ```mlir
    %count = fusion.size <n0 * 768> : tensor<i64>
    ```
  }];
  let arguments = (ins Fusion_SizeAttr:$value);
  let results = (outs Type<0DTensorOf<[I64]>.predicate, "tensor<i64>", "::mlir::RankedTensorType">:$y);
  let assemblyFormat = "$value attr-dict `:` type($y)";
}

def Fusion_SliceAtOp : Fusion_ShapedOp<"slice_at", [Fusion_View]> {
  let summary = "Internal: a `slice` whose bounds are formulas";
  let description = [{
    The result's type says how many positions it takes.

    ```mlir
    %y = fusion.slice_at %x axis 0 from <n0 - 1> : (tensor<?xf32, #fusion.sizes<n0>>) -> tensor<1xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Fusion_IntAttr:$axis, Fusion_SizeAttr:$from,
    DefaultValuedAttr<Fusion_IntAttr, "1">:$step);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x `axis` $axis `from` $from (`step` $step^)?" # signature;
}

def Fusion_PadAtOp : Fusion_ShapedOp<"pad_at"> {
  let summary = "Internal: a `pad` whose amounts are formulas";
  let description = [{
    Zeros fill the rest of the result's type.

    ```mlir
    %y = fusion.pad_at %x axis 0 low <n0 - 1> : (tensor<1xf32>) -> tensor<?xf32, #fusion.sizes<n0>>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x, Fusion_IntAttr:$axis, Fusion_SizeAttr:$low,
    DefaultValuedAttr<Fusion_IntAttr, "0">:$interior);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x `axis` $axis `low` $low (`interior` $interior^)?" # signature;
}

#endif // FUSION_SIZEOPS
