#ifndef FUSION_AUTODIFF_INTERFACES
#define FUSION_AUTODIFF_INTERFACES

include "mlir/IR/OpBase.td"

def Fusion_DifferentiableOpInterface : OpInterface<"DifferentiableOpInterface"> {
  let cppNamespace = "::fusion";
  let description = [{
    An op with a gradient rule. A composite without one is differentiated
    through its decomposition.
  }];
  let methods = [
    InterfaceMethod<[{
        Adds to the operands' cotangents, given the results'. It is called once
        all of the results' uses have been, and only if one has a cotangent.
      }],
      "::llvm::LogicalResult", "differentiate", (ins "::fusion::Pullback &":$p)>,
    InterfaceMethod<[{
        Whether the rule gives some operands their next values in place of
        gradients. It is then called even if no cotangent reaches the op.
      }],
      "bool", "updatesState", (ins), "", "return false;">
  ];
}

#endif // FUSION_AUTODIFF_INTERFACES
