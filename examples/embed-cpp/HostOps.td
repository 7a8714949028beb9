include "fusion/Autodiff/Interfaces.td"
include "fusion/Dialect/Interfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "host";
  let cppNamespace = "::host";
}

def Host_SoftsignOp : Op<Host_Dialect, "softsign", [
    Pure, Elementwise, SameOperandsAndResultType,
    DeclareOpInterfaceMethods<Fusion_CompositeOpInterface>,
    DeclareOpInterfaceMethods<Fusion_DifferentiableOpInterface>]> {
  let summary = "x / (1 + |x|)";
  let arguments = (ins RankedTensorOf<[F64, F32, F16, BF16]>:$x);
  let results = (outs RankedTensorOf<[F64, F32, F16, BF16]>:$y);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}
