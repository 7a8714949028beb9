// Ops that normalize along one axis.

#ifndef FUSION_NORM_OPS
#define FUSION_NORM_OPS

include "Base.td"

defvar Fusion_AxisArgument = (ins DefaultValuedAttr<Fusion_IntAttr, "-1">:$axis);
defvar Fusion_NormArguments = !con(Fusion_AxisArgument,
    (ins DefaultValuedAttr<Fusion_RealAttr, "1e-6">:$epsilon,
         UnitAttr:$zero_centered_gamma));

def Fusion_LayerNormOp : Fusion_CompositeOp<"layer_norm"> {
  let summary = "Layer normalization, with its statistics";
  let description = [{
    `y = (x - mean) * rstd * gamma + beta` along `axis`, where
    `rstd = rsqrt(variance + epsilon)` and the variance is biased.

    The weights are `gamma`, then `beta`. `beta`, or both, may be left out, and
    their types may differ from `x`'s. `zero_centered_gamma` scales by
    `1 + gamma`. The statistics are f32 (f64 for f64 data) and lack the axis.

    The mean is corrected for its own rounding, so a constant row normalizes to
    exactly 0. If the variance is too large for the statistics' type, `rstd` and
    the row are NaN.

    ```mlir
    %y, %mean, %rstd = fusion.layer_norm %x, %gamma {epsilon = 1.0e-5}
        : (tensor<?x768xbf16>, tensor<768xf32>)
        -> (tensor<?x768xbf16>, tensor<?xf32>, tensor<?xf32>)
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$x, Variadic<Fusion_FloatTensor>:$weights),
                       Fusion_NormArguments);
  let results = (outs Fusion_FloatTensor:$y, Fusion_FloatTensor:$mean,
                      Fusion_FloatTensor:$rstd);
  let assemblyFormat = "$x (`,` $weights^)?" # signature;
  let extraClassDeclaration = [{
    /// Null if left out.
    ::mlir::Value getGamma() { return getWeights().empty() ? ::mlir::Value() : getWeights()[0]; }
    /// Null if left out.
    ::mlir::Value getBeta() { return getWeights().size() < 2 ? ::mlir::Value() : getWeights()[1]; }
  }];
}

def Fusion_RmsNormOp : Fusion_CompositeOp<"rms_norm"> {
  let summary = "Root-mean-square normalization, with its statistic";
  let description = [{
    `y = x * rstd * gamma` along `axis`, where
    `rstd = rsqrt(mean(x * x) + epsilon)`. The rest is as in `layer_norm`.

    ```mlir
    %y, %rstd = fusion.rms_norm %x, %gamma {zero_centered_gamma}
        : (tensor<?x768xbf16>, tensor<768xbf16>) -> (tensor<?x768xbf16>, tensor<?xf32>)
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$x, Optional<Fusion_FloatTensor>:$gamma),
                       Fusion_NormArguments);
  let results = (outs Fusion_FloatTensor:$y, Fusion_FloatTensor:$rstd);
  let assemblyFormat = "$x (`,` $gamma^)?" # signature;
}

def Fusion_SoftmaxOp : Fusion_UnaryCompositeOp<"softmax"> {
  let summary = "Exponentials that sum to 1 along an axis";
  let description = [{
    `exp(x - max) / sum(exp(x - max))`. An element of -inf gives 0, unless all
    along the axis are -inf, which gives NaN.

    ```mlir
    %y = fusion.softmax %x {axis = 1} : tensor<8x64x4xbf16>
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$x), Fusion_AxisArgument);
}

def Fusion_LogSoftmaxOp : Fusion_UnaryCompositeOp<"log_softmax"> {
  let summary = "The logarithm of a softmax";
  let description = [{
    `x - max - log(sum(exp(x - max)))` along `axis`.

    ```mlir
    %y = fusion.log_softmax %x : tensor<?x50257xf32>
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$x), Fusion_AxisArgument);
}

#endif // FUSION_NORM_OPS
