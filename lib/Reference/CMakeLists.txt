fusion_mlir_library(FusionReference
  Check.cpp
  CompositeOps.cpp
  DotOps.cpp
  ElementwiseOps.cpp
  Evaluation.cpp
  GradientOps.cpp
  Interpreter.cpp
  Precision.cpp
  StructureOps.cpp
  LINK FusionDialect FusionSupport)
