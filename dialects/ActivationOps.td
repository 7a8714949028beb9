// Composite ops that work element by element.

#ifndef FUSION_ACTIVATION_OPS
#define FUSION_ACTIVATION_OPS

include "Base.td"

def Fusion_ActivationKind : Fusion_Enum<"ActivationKind", "activation function", [
  I32EnumAttrCase<"Gelu", 0, "gelu">,
  I32EnumAttrCase<"GeluTanh", 1, "gelu_tanh">,
  I32EnumAttrCase<"QuickGelu", 2, "quick_gelu">,
  I32EnumAttrCase<"Silu", 3, "silu">,
  I32EnumAttrCase<"Relu", 4, "relu">,
  I32EnumAttrCase<"SquaredRelu", 5, "squared_relu">,
  I32EnumAttrCase<"Sigmoid", 6, "sigmoid">
]>;

def Fusion_ActivationOp : Fusion_UnaryCompositeOp<"activation"> {
  let summary = "An activation function";
  let description = [{
    | Kind | Value |
    |---|---|
    | `gelu` | `x / 2 * (1 + erf(x / sqrt(2)))` |
    | `gelu_tanh` | `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))` |
    | `quick_gelu` | `x * sigmoid(1.702 * x)` |
    | `silu` | `x * sigmoid(x)` |
    | `relu` | `max(x, 0)` |
    | `squared_relu` | `max(x, 0)^2` |
    | `sigmoid` | `1 / (1 + exp(-x))` |

    NaN propagates, and a finite input never gives NaN.

    ```mlir
    %y = fusion.activation gelu %x : tensor<?x3072xbf16>
    ```
  }];
  let arguments = (ins Fusion_ActivationKind:$kind, Fusion_FloatTensor:$x);
  let assemblyFormat = "$kind $x attr-dict `:` type($x)";
}

def Fusion_GatedActivationOp : Fusion_CompositeOp<"gated_activation"> {
  let summary = "An activation of one half, times the other";
  let description = [{
    From `[..., 2, n]` to `[..., n]`: `act(x[..., 0, :]) * x[..., 1, :]`, with
    the kinds of `activation`.

    ```mlir
    %y = fusion.gated_activation silu %x : (tensor<?x2x64xbf16>) -> tensor<?x64xbf16>
    ```
  }];
  let arguments = (ins Fusion_ActivationKind:$kind, Fusion_FloatTensor:$x);
  let results = (outs Fusion_FloatTensor:$y);
  let assemblyFormat = "$kind $x" # signature;
}

def Fusion_LeakyReluOp : Fusion_UnaryCompositeOp<"leaky_relu"> {
  let summary = "A relu with a slope below zero";
  let description = [{
    `x >= 0 ? x : slope * x`.

    ```mlir
    %y = fusion.leaky_relu %x {slope = 0.2} : tensor<64xf32>
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$x,
                       DefaultValuedAttr<Fusion_RealAttr, "0.01">:$slope);
}

def Fusion_SoftplusOp : Fusion_UnaryCompositeOp<"softplus"> {
  let summary = "A smooth relu";
  let description = [{
    `beta * x > threshold ? x : log1p(exp(beta * x)) / beta`, computed so that
    the exponential cannot overflow. `beta` is not 0.

    ```mlir
    %y = fusion.softplus %x {beta = 2.0} : tensor<64xf32>
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$x,
                       DefaultValuedAttr<Fusion_RealAttr, "1.0">:$beta,
                       DefaultValuedAttr<Fusion_RealAttr, "20.0">:$threshold);
}

def Fusion_SignOp : Fusion_UnaryCompositeOp<"sign"> {
  let summary = "1, -1 or 0";
  let description = [{
    Zeros and NaN give 0.

    ```mlir
    %y = fusion.sign %x : tensor<64xf32>
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$x);
}

def Fusion_StopGradientOp : Fusion_UnaryCompositeOp<"stop_gradient"> {
  let summary = "Its operand, as a constant to differentiation";
  let description = [{
    ```mlir
    %y = fusion.stop_gradient %x : tensor<64xf32>
    ```
  }];
  let arguments = (ins Fusion_Tensor:$x);
  let results = (outs Fusion_Tensor:$y);
}

def Fusion_LstmCellOp : Fusion_CompositeOp<"lstm_cell"> {
  let summary = "One step of an LSTM";
  let description = [{
    The gates come before their sigmoid or tanh:

    - `cell = sigmoid(forget) * previous + sigmoid(input) * tanh(candidate)`
    - `hidden = sigmoid(output) * tanh(cell)`, from `cell` before it is rounded

    All operands and results have one type.

    ```mlir
    %cell, %hidden = fusion.lstm_cell %previous, %i, %f, %c, %o
        : (!t, !t, !t, !t, !t) -> (!t, !t)
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$previous, Fusion_FloatTensor:$input,
                       Fusion_FloatTensor:$forget, Fusion_FloatTensor:$candidate,
                       Fusion_FloatTensor:$output);
  let results = (outs Fusion_FloatTensor:$cell, Fusion_FloatTensor:$hidden);
  let assemblyFormat =
      "$previous `,` $input `,` $forget `,` $candidate `,` $output" # signature;
}

def Fusion_DropoutOp : Fusion_CompositeOp<"dropout"> {
  let summary = "Zeroes elements at random and scales up the rest";
  let description = [{
    `y = x * mask / (1 - p)`; `p = 1` gives zeros. A third operand gives `p` at
    run time, and takes precedence over the attribute.

    `seed` holds a key, then an offset. Element `i`, in row-major order, takes
    the 16-bit little-endian lane `i % 8` of Philox4x32-10 under that key, with
    the counter words `(low(i / 8), high(i / 8), low(offset), high(offset))`.
    It is kept if `lane >= round(p * 65536)`. So the mask is the same on every
    device and under every schedule.

    ```mlir
    %y, %mask = fusion.dropout %x, %seed {p = 0.1}
        : (tensor<?x64xf32>, tensor<2xi64>) -> (tensor<?x64xf32>, tensor<?x64xi1>)
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$x, Fusion_Seed:$seed,
                       Optional<Fusion_Scalar>:$runtime_p,
                       OptionalAttr<Fusion_RealAttr>:$p);
  let results = (outs Fusion_FloatTensor:$y, Fusion_MaskTensor:$mask);
  let assemblyFormat = "$x `,` $seed (`,` $runtime_p^)?" # signature;
}

#endif // FUSION_ACTIVATION_OPS
