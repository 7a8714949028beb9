// Conversions to and from FP8.

#ifndef FUSION_QUANTIZE_OPS
#define FUSION_QUANTIZE_OPS

include "Base.td"

def Fusion_QuantizeOp : Fusion_CompositeOp<"quantize"> {
  let summary = "Scales to FP8, and measures the largest magnitude";
  let description = [{
    `q = f32(x) * scale` in f32, rounded to nearest even. It saturates at 448
    (E4M3) or 57344 (E5M2), infinities too; NaN stays NaN. `amax` is
    `max(abs(x))` before scaling: 0 if `x` is empty, NaN if it holds one.

    ```mlir
    %q, %amax = fusion.quantize %x, %scale
        : (tensor<?x64xbf16>, tensor<f32>) -> (tensor<?x64xf8E4M3FN>, tensor<f32>)
    ```
  }];
  let arguments = (ins Fusion_FloatTensor:$x, Fusion_Scalar:$scale);
  let results = (outs Fusion_Fp8Tensor:$q, Fusion_Scalar:$amax);
  let assemblyFormat = "$x `,` $scale" # signature;
}

def Fusion_DequantizeOp : Fusion_CompositeOp<"dequantize"> {
  let summary = "Scales back from FP8";
  let description = [{
    `f32(q) * scale_inv`, rounded to the result's type.

    ```mlir
    %y = fusion.dequantize %q, %scale_inv
        : (tensor<?x64xf8E4M3FN>, tensor<f32>) -> tensor<?x64xbf16>
    ```
  }];
  let arguments = (ins Fusion_Fp8Tensor:$q, Fusion_Scalar:$scale_inv);
  let results = (outs Fusion_FloatTensor:$y);
  let assemblyFormat = "$q `,` $scale_inv" # signature;
}

#endif // FUSION_QUANTIZE_OPS
