// What the fuser and the back ends make of a graph.

#ifndef FUSION_KERNEL_OPS
#define FUSION_KERNEL_OPS

include "StructureOps.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

def Fusion_KernelOp : Fusion_Op<"kernel",
    [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "Internal: ops that run in one launch";
  let description = [{
    Each region is an independent part of the launch, with blocks of its own. It
    reads the values that it uses from outside, and writes those that it yields.
    The results are the yields of all parts, in order. `boundaries` says why
    neighbouring ops are in other kernels. `fusion.schedules` has each part's
    schedule; where it is absent, the compiler chooses.

    ```mlir
    %y = fusion.kernel "exp" -> tensor<8xf32> {
      %0 = math.exp %x : tensor<8xf32>
      fusion.yield %0 : tensor<8xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<StrArrayAttr>:$boundaries);
  let results = (outs Variadic<Fusion_Tensor>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$parts);
  let assemblyFormat = "$name `->` type($results) $parts attr-dict";
  let hasRegionVerifier = 1;
  // The schedules are no argument, which would change the op's bytecode.
  let extraClassDeclaration = [{
    ::mlir::ArrayAttr getSchedules() {
      return (*this)->getAttrOfType<::mlir::ArrayAttr>(FusionDialect::schedulesAttrName);
    }
    void setSchedules(::llvm::ArrayRef<::mlir::Attribute> schedules) {
      (*this)->setAttr(FusionDialect::schedulesAttrName,
                       ::mlir::ArrayAttr::get(getContext(), schedules));
    }
  }];
}

def Fusion_YieldOp : Fusion_Op<"yield",
    [Pure, Terminator, ReturnLike, HasParent<"KernelOp">]> {
  let summary = "Internal: what one part of a kernel writes";
  let arguments = (ins Variadic<Fusion_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Fusion_CopyOp : Fusion_ShapedOp<"copy",
    [AllTypesMatch<["x", "y"]>, Fusion_View, Fusion_Rearrangement]> {
  let summary = "Internal: its operand, in a buffer of its own";
  let description = [{
    The fuser adds one where a function returns an argument, a constant, a view
    or the same value twice.
  }];
  let arguments = (ins Fusion_Tensor:$x);
  let results = (outs Fusion_Tensor:$y);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}

def Fusion_PartialReduceOp : Fusion_ShapedOp<"partial_reduce"> {
  let summary = "Internal: a reduction that stops at one result for each block";
  let description = [{
    As `reduce`, but with a new first axis. Reducing that axis gives the full
    result. How the elements are divided along it is the schedule's choice.

    ```mlir
    %partials = fusion.partial_reduce max %x axes [0, 1]
        : (tensor<4096x768xf32>) -> tensor<264xf32>
    ```
  }];
  let arguments = (ins Fusion_ReduceKind:$kind, Fusion_NumberTensor:$x,
                       DenseI64ArrayAttr:$axes);
  let results = (outs Fusion_NumberTensor:$y);
  let assemblyFormat = "$kind $x `axes` $axes" # signature;
}

def Fusion_LaunchOp : Fusion_Op<"launch",
    [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Internal: runs a `gpu.func`, or for a CPU a `func.func`";
  let description = [{
    What a `kernel` becomes once it has loops. The function's parameters are the
    operands, then the results, then `scalars`. A number that depends on the
    run's sizes is -1, and has its formula in `fusion.sizes`.

    ```mlir
    %y = fusion.launch @kernels::@exp(%x) blocks 4 threads 256 scalars [4096]
        : (tensor<4096xf32>) -> tensor<4096xf32>
    ```
  }];
  let arguments = (ins SymbolRefAttr:$kernel, Variadic<Fusion_Tensor>:$inputs,
                       Fusion_IntAttr:$blocks, Fusion_IntAttr:$threads,
                       DenseI64ArrayAttr:$scalars);
  let results = (outs Variadic<Fusion_Tensor>:$results);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` `blocks` $blocks `threads` $threads `scalars` $scalars
  }] # signature;
  let extraClassDeclaration = [{
    /// The blocks, the threads, and then the scalars.
    ::fusion::Sizes getSizes();
  }];
}

#endif // FUSION_KERNEL_OPS
