fusion_mlir_library(FusionCompiler
  Advice.cpp
  Compiler.cpp
  Graphviz.cpp
  Kernels.cpp
  LibraryCalls.cpp
  Pipeline.cpp
  PlanBuilder.cpp
  Program.cpp
  Rehearsal.cpp
  Report.cpp
  Source.cpp
  LINK FusionCodegen FusionJit FusionRuntime FusionTransforms)
