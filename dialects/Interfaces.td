#ifndef FUSION_INTERFACES
#define FUSION_INTERFACES

include "mlir/IR/OpBase.td"

def Fusion_ShapeInferenceOpInterface : OpInterface<"ShapeInferenceOpInterface"> {
  let cppNamespace = "::fusion";
  let description = [{
    One rule serves both verification and specialization. A size that is `?`
    passes every check, and is checked again once it is known.
  }];
  let methods = [
    InterfaceMethod<[{
        Returns each result's shape, as far as the operands' types and the
        attributes determine it. Emits an error if they don't fit together.
      }],
      "::llvm::FailureOr<::fusion::Shapes>", "inferResultShapes">
  ];
  let verify = [{
    return ::fusion::detail::verifyResultShapes($_op);
  }];
}

def Fusion_CompositeOpInterface : OpInterface<"CompositeOpInterface"> {
  let cppNamespace = "::fusion";
  let description = [{
    An op that `--fusion-decompose` replaces with simpler ones. No later pass
    needs to know it.
  }];
  let methods = [
    InterfaceMethod<[{
        Builds the op's results from its operands. All shapes are static.
      }],
      "::llvm::SmallVector<::mlir::Value>", "decompose",
      (ins "::fusion::ExprBuilder &":$b)>
  ];
}

def Fusion_LinearAlgebraOpInterface : OpInterface<"LinearAlgebraOpInterface"> {
  let cppNamespace = "::fusion";
  let description = [{
    A factorization or a solve, on the matrices in its first operand's last two
    axes.
  }];
}

#endif // FUSION_INTERFACES
