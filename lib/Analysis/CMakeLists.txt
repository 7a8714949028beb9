fusion_mlir_library(FusionAnalysis
  GpuTarget.cpp
  LINK FusionDialect FusionSupport)
