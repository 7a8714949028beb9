fusion_mlir_library(FusionCompiler
  Program.cpp
  LINK FusionAnalysis FusionTransforms)
