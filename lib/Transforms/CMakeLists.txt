fusion_tablegen(../../include/fusion/Transforms/Passes.td
  include/fusion/Transforms/Passes.h.inc -gen-pass-decls -name=Transforms)

fusion_mlir_library(FusionTransforms
  Decompose.cpp
  Fuse.cpp
  GroupOrder.cpp
  Inline.cpp
  PackKernels.cpp
  Partition.cpp
  PlaceDonations.cpp
  Rewrite.cpp
  Simplify.cpp
  Specialize.cpp
  SupportedOps.cpp
  LINK FusionAnalysis)
