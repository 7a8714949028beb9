fusion_tablegen(../../include/fusion/Transforms/Passes.td
  include/fusion/Transforms/Passes.h.inc -gen-pass-decls -name=Transforms)

fusion_mlir_library(FusionTransforms
  Autodiff.cpp
  Decompose.cpp
  DotLayout.cpp
  Fuse.cpp
  GroupOrder.cpp
  Inline.cpp
  LegalizeDots.cpp
  LegalizeLinalg.cpp
  MinCut.cpp
  PackKernels.cpp
  Partition.cpp
  PlaceDonations.cpp
  Rewrite.cpp
  Simplify.cpp
  SinkConcat.cpp
  Specialize.cpp
  SplitVjp.cpp
  SupportedOps.cpp
  LINK FusionAnalysis FusionAutodiff)
