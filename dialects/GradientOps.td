// Differentiation, and the composites that it emits.

#ifndef FUSION_GRADIENT_OPS
#define FUSION_GRADIENT_OPS

include "ActivationOps.td"
include "NormOps.td"
include "mlir/IR/SymbolInterfaces.td"

def Fusion_VjpOp : Fusion_Op<"vjp", [Pure, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Calls a function, and pulls cotangents back through it";
  let description = [{
    The results are all of the callee's, then a gradient for each argument that
    `wrt` names. The cotangents belong to the callee's leading results; the rest
    get none. Without them, the first result must be a scalar, and is seeded
    with 1. The callee may hold a `vjp` itself.

    ```mlir
    %y, %dx, %dw = fusion.vjp @f(%x, %w) cotangents(%dy) wrt [0, 1]
        : (!x, !w, !y) -> (!y, !x, !w)
    %loss, %dw = fusion.vjp @loss(%x, %w) wrt [1] : (!x, !w) -> (tensor<f32>, !w)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Fusion_Tensor>:$inputs,
                       Variadic<Fusion_Tensor>:$cotangents, DenseI64ArrayAttr:$wrt);
  let results = (outs Variadic<Fusion_Tensor>:$results);
  let assemblyFormat = [{
    $callee `(` $inputs `)` (`cotangents` `(` $cotangents^ `)`)? `wrt` $wrt
  }] # signature;
  let extraClassDeclaration = [{
    /// Checks the op as a call of a function of `type`.
    ::llvm::LogicalResult verifyAgainst(::mlir::FunctionType type);
  }];
}

defvar Fusion_NormBackwardArguments = !con(
    (ins Fusion_FloatTensor:$rstd, Optional<Fusion_FloatTensor>:$gamma),
    Fusion_AxisArgument, (ins UnitAttr:$zero_centered_gamma));

def Fusion_LayerNormBackwardOp : Fusion_CompositeOp<"layer_norm_backward"> {
  let summary = "The gradients of a layer norm, from its input and statistics";
  let description = [{
    With `n = (x - mean) * rstd` and `g = dy * gamma`:

    - `dx = rstd * (g - mean(g) - n * mean(g * n))`, with means along `axis`
    - `dgamma = sum(dy * n)` and `dbeta = sum(dy)`, over the other axes

    `dgamma` and `dbeta` may have any float type. For f32 and f64 data, a `mean`
    that is the row's own but for rounding stands for the exact one.

    ```mlir
    %dx, %dgamma, %dbeta = fusion.layer_norm_backward %dy, %x, %mean, %rstd, %gamma
        : (!x, !x, !statistic, !statistic, !w) -> (!x, !w, !w)
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$dy, Fusion_FloatTensor:$x,
                            Fusion_FloatTensor:$mean), Fusion_NormBackwardArguments);
  let results = (outs Fusion_FloatTensor:$dx, Fusion_FloatTensor:$dgamma,
                      Fusion_FloatTensor:$dbeta);
  let assemblyFormat = "$dy `,` $x `,` $mean `,` $rstd (`,` $gamma^)?" # signature;
}

def Fusion_RmsNormBackwardOp : Fusion_CompositeOp<"rms_norm_backward"> {
  let summary = "The gradients of an RMS norm, from its input and statistic";
  let description = [{
    As `layer_norm_backward`, with `n = x * rstd` and without `mean(g)`.

    ```mlir
    %dx, %dgamma = fusion.rms_norm_backward %dy, %x, %rstd, %gamma
        : (!x, !x, !statistic, !w) -> (!x, !w)
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$dy, Fusion_FloatTensor:$x),
                       Fusion_NormBackwardArguments);
  let results = (outs Fusion_FloatTensor:$dx, Fusion_FloatTensor:$dgamma);
  let assemblyFormat = "$dy `,` $x `,` $rstd (`,` $gamma^)?" # signature;
}

// A gradient whose operands and result have one type.
class Fusion_BackwardOp<string mnemonic, string primal>
    : Fusion_CompositeOp<mnemonic, [AllTypesMatch<["dy", primal, "dx"]>]> {
  let results = (outs Fusion_FloatTensor:$dx);
  string operandsFormat = "$dy `,` $" # primal # " attr-dict `:` type($dy)";
  let assemblyFormat = operandsFormat;
}

def Fusion_SoftmaxBackwardOp : Fusion_BackwardOp<"softmax_backward", "y"> {
  let summary = "The gradient of a softmax, from its output";
  let description = [{
    `y * (dy - sum(dy * y))` along `axis`.

    ```mlir
    %dx = fusion.softmax_backward %dy, %y : tensor<?x64xbf16>
    ```
  }];
  let arguments = !con((ins Fusion_FloatTensor:$dy, Fusion_FloatTensor:$y),
                       Fusion_AxisArgument);
}

def Fusion_TanhBackwardOp : Fusion_BackwardOp<"tanh_backward", "y"> {
  let summary = "The gradient of tanh, from its output";
  let description = [{
    `dy * (1 - y * y)`.

    ```mlir
    %dx = fusion.tanh_backward %dy, %y : tensor<64xf32>
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$dy, Fusion_FloatTensor:$y);
}

def Fusion_ActivationBackwardOp : Fusion_BackwardOp<"activation_backward", "x"> {
  let summary = "The gradient of an activation, from its input";
  let description = [{
    `dy` times the slope at `x`. `relu` has slope 0 at 0. Finite operands never
    give NaN.

    ```mlir
    %dx = fusion.activation_backward gelu %dy, %x : tensor<?x64xbf16>
    ```
  }];
  let arguments = (ins Fusion_ActivationKind:$kind, Fusion_FloatTensor:$dy,
                       Fusion_FloatTensor:$x);
  let assemblyFormat = "$kind " # operandsFormat;
}

def Fusion_GatedActivationBackwardOp
    : Fusion_CompositeOp<"gated_activation_backward"> {
  let summary = "The gradient of a gated activation, from its input";
  let description = [{
    `dx[..., 0, :] = dy * x[..., 1, :] * slope(x[..., 0, :])`, and
    `dx[..., 1, :] = dy * act(x[..., 0, :])`.

    ```mlir
    %dx = fusion.gated_activation_backward silu %dy, %x
        : (tensor<?x64xbf16>, tensor<?x2x64xbf16>) -> tensor<?x2x64xbf16>
    ```
  }];
  let arguments = (ins Fusion_ActivationKind:$kind, Fusion_FloatTensor:$dy,
                       Fusion_FloatTensor:$x);
  let results = (outs Fusion_FloatTensor:$dx);
  let assemblyFormat = "$kind $dy `,` $x" # signature;
}

def Fusion_DropoutBackwardOp : Fusion_CompositeOp<"dropout_backward"> {
  let summary = "The gradient of dropout, from its seed";
  let description = [{
    Draws the forward's mask again, and applies it to `dy`. The probability is
    given as in `dropout`.

    ```mlir
    %dx = fusion.dropout_backward %dy, %seed {p = 0.1}
        : (tensor<?x64xf32>, tensor<2xi64>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$dy, Fusion_Seed:$seed,
                       Optional<Fusion_Scalar>:$runtime_p,
                       OptionalAttr<Fusion_RealAttr>:$p);
  let results = (outs Fusion_FloatTensor:$dx);
  let assemblyFormat = "$dy `,` $seed (`,` $runtime_p^)?" # signature;
}

#endif // FUSION_GRADIENT_OPS
