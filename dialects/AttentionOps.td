// Attention, and the primitives that kernels compute it with.

#ifndef FUSION_ATTENTION_OPS
#define FUSION_ATTENTION_OPS

include "Base.td"

def Fusion_Lengths : Fusion_TensorOf<[I32], "a ranked tensor of i32">;

// Which keys a query sees, besides the lengths.
defvar Fusion_BandAttributes = (ins UnitAttr:$causal, OptionalAttr<Fusion_IntAttr>:$window);

class Fusion_AttentionOpBase<string mnemonic>
    : Fusion_CompositeOp<mnemonic, [AttrSizedOperandSegments, Fusion_AttentionOpInterface]> {
  dag optionalArguments = !con(
      (ins Optional<Fusion_FloatTensor>:$bias, Optional<Fusion_Lengths>:$lengths,
           Optional<Fusion_Seed>:$seed, OptionalAttr<Fusion_RealAttr>:$scale),
      Fusion_BandAttributes,
      (ins OptionalAttr<Fusion_RealAttr>:$softcap, OptionalAttr<Fusion_RealAttr>:$p));
  string optionalFormat = "(`bias` $bias^)? (`lengths` $lengths^)? (`seed` $seed^)?" # signature;
}

def Fusion_AttentionOp : Fusion_AttentionOpBase<"attention"> {
  let summary = "Each query's average of the values, by the softmax of its scores";
  let description = [{
    `q` is batch × heads × queries × depth. `k` and `v` are batch × key heads × keys ×
    depth, and `v` may have a depth of its own. Head `h` uses key head
    `h / (heads / key heads)`. All after `v` is optional.

    A score is `s = scale * dot(q, k)`, where `scale` is `1 / sqrt(depth)` by default;
    then `softcap * tanh(s / softcap)`; then plus the `bias`, which is batch × heads ×
    queries × keys, and may hold -inf. `lse` is the logarithm of the sum of `exp(s)`,
    in f32 (f64 for f64 data).

    `lengths` says how many keys each sequence has, and is clamped to the capacity.
    What lies past them is never used, and may be NaN. The queries are a sequence's
    last: query `i` stands at `i + length - queries`. If `causal`, it sees no key after
    that position, and with a `window` none at or before `position - window`. A query
    that sees no key gives zeros, an `lse` of -inf, and zero gradients.

    `seed` and `p` drop weights, with the mask that `dropout` has for the bias's shape.

    ```mlir
    %y, %lse = fusion.attention %q, %k, %v lengths %n {causal, window = 256}
        : (tensor<2x8x?x64xbf16>, tensor<2x2x512x64xbf16>, tensor<2x2x512x64xbf16>, tensor<2xi32>)
        -> (tensor<2x8x?x64xbf16>, tensor<2x8x?xf32>)
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$q, Fusion_FloatTensor:$k, Fusion_FloatTensor:$v),
                       optionalArguments);
  let results = (outs Fusion_FloatTensor:$y, Fusion_WideFloatTensor:$lse);
  let assemblyFormat = "$q `,` $k `,` $v " # optionalFormat;
}

def Fusion_AttentionBackwardOp : Fusion_AttentionOpBase<"attention_backward"> {
  let summary = "The gradients of attention, from its results";
  let description = [{
    Takes the cotangent of `y`, the forward's operands and results, and perhaps the
    cotangent `dlse`. The rest must be as in the forward. With a `bias`, a fourth result
    may ask for its gradient, and each query's weights are made to sum to 1 again, since a
    huge bias leaves `lse` too few digits.

    ```mlir
    %dq, %dk, %dv = fusion.attention_backward %dy, %q, %k, %v, %y, %lse {causal}
        : (tensor<1x4x9x8xf32>, tensor<1x4x9x8xf32>, tensor<1x2x9x8xf32>, tensor<1x2x9x8xf32>,
           tensor<1x4x9x8xf32>, tensor<1x4x9xf32>)
        -> (tensor<1x4x9x8xf32>, tensor<1x2x9x8xf32>, tensor<1x2x9x8xf32>)
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$dy, Fusion_FloatTensor:$q, Fusion_FloatTensor:$k,
                            Fusion_FloatTensor:$v, Fusion_FloatTensor:$y,
                            Fusion_WideFloatTensor:$lse, Optional<Fusion_WideFloatTensor>:$dlse),
                       optionalArguments);
  let results = (outs Fusion_FloatTensor:$dq, Fusion_FloatTensor:$dk, Fusion_FloatTensor:$dv,
                      Optional<Fusion_FloatTensor>:$dbias);
  let assemblyFormat =
      "$dy `,` $q `,` $k `,` $v `,` $y `,` $lse (`dlse` $dlse^)? " # optionalFormat;
}

def Fusion_ScoresOp : Fusion_ShapedOp<"scores"> {
  let summary = "Internal: each query's product with each key of its key head";
  let description = [{
    The operands are as in `attention`, and the result is f32, or f64 for f64. It is never
    stored: it reaches `attend` through elementwise ops, in the same kernel.

    ```mlir
    %s = fusion.scores %q, %k : (tensor<1x4x9x8xbf16>, tensor<1x2x7x8xbf16>) -> tensor<1x4x9x7xf32>
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$q, Fusion_FloatTensor:$k);
  let results = (outs Fusion_WideFloatTensor:$y);
  let assemblyFormat = "$q `,` $k" # signature;
}

def Fusion_AttendKind : Fusion_Enum<"AttendKind", "sum of attention", [
  I32EnumAttrCase<"Softmax", 0, "softmax">,
  I32EnumAttrCase<"LogSum", 1, "log_sum">,
  I32EnumAttrCase<"OverKeys", 2, "over_keys">,
  I32EnumAttrCase<"OverQueries", 3, "over_queries">
]>;

def Fusion_AttendOp : Fusion_ShapedOp<"attend", [AttrSizedOperandSegments]> {
  let summary = "Internal: a sum over the pairs of queries and keys that see each other";
  let description = [{
    `over_keys` sums `weights * values` for each query, and `over_queries` for each key.
    `softmax` is `over_keys` of `softmax(scale * weights) * factors`, and `log_sum`, which
    has no values, is the logarithm of that softmax's sum. A GPU rounds each weight to the
    values' type.

    With a `split`, the last two take so many keys at a time, as if there were no others,
    and their results have a first axis for those parts.

    ```mlir
    %y = fusion.attend softmax %s values %v {causal, scale = 0.25}
        : (tensor<1x4x9x7xf32>, tensor<1x2x7x8xbf16>) -> tensor<1x4x9x8xf32>
    ```
  }];
  let arguments = !con(
      (ins Fusion_AttendKind:$kind, Fusion_WideFloatTensor:$weights,
           Optional<Fusion_FloatTensor>:$values, Optional<Fusion_WideFloatTensor>:$factors,
           Optional<Fusion_Lengths>:$lengths),
      Fusion_BandAttributes,
      (ins DefaultValuedAttr<Fusion_RealAttr, "1.0">:$scale,
           DefaultValuedAttr<Fusion_IntAttr, "0">:$split));
  let results = (outs Fusion_WideFloatTensor:$y);
  let assemblyFormat = "$kind $weights (`values` $values^)? (`factors` $factors^)? "
                       "(`lengths` $lengths^)?" # signature;
  let extraClassDeclaration = [{
    bool isLinear() { return getKind() >= AttendKind::OverKeys; }
  }];
}

#endif // FUSION_ATTENTION_OPS
