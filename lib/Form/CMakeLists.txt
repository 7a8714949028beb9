fusion_mlir_library(FusionForm
  KernelForm.cpp
  Passes.cpp
  Placement.cpp
  Primitives.cpp
  RunningSum.cpp
  LINK FusionDialect)
