#ifndef FUSION_TRANSFORMS_PASSES
#define FUSION_TRANSFORMS_PASSES

include "fusion/Analysis/GpuTarget.td"

def SpecializePass : Pass<"fusion-specialize", "::mlir::ModuleOp"> {
  let summary = "Inline all calls and give every tensor a static shape";
  let description = [{
    Keeps only the entry function. With no options and no `@main`, it keeps and
    specializes every public function. Unsupported ops are refused here.
  }];
  let options = [
    Option<"entry", "entry", "std::string", [{""}], "The entry function">,
    ListOption<"shapes", "shapes", "std::string",
               "The shape, as in 8x768, of each argument that has a '?'">
  ];
}

def DecomposePass : Pass<"fusion-decompose", "::mlir::func::FuncOp"> {
  let summary = "Rewrite a function in the primitives that kernels hold";
  let description = [{
    Replaces composites with their decompositions, makes reductions work in
    their compute type, turns complex tensors into pairs of reals, and removes
    empty tensors.
  }];
  let dependentDialects = ["::fusion::FusionDialect"];
}

def SimplifyPass : Pass<"fusion-simplify", "::mlir::func::FuncOp"> {
  let summary = "Remove redundant ops without changing any result's bits";
  let description = [{
    A chosen list of patterns, and common subexpression elimination. Upstream's
    folders are left out, because some drop a rounding.
  }];
  let dependentDialects = ["::fusion::FusionDialect"];
}

def FusePass : Pass<"fusion-fuse", "::mlir::func::FuncOp"> {
  let summary = "Group primitives into kernels";
  let description = [{
    Minimizes the bytes that pass through device memory, then the launches.
  }];
  let options = Fusion_GpuTargetOptions;
  let dependentDialects = ["::fusion::FusionDialect"];
}

#endif // FUSION_TRANSFORMS_PASSES
