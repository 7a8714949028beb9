fusion_mlir_library(FusionAnalysis
  Donation.cpp
  GpuKernel.cpp
  GpuSchedule.cpp
  GpuTarget.cpp
  IndexExpr.cpp
  KernelForm.cpp
  Placement.cpp
  Primitives.cpp
  LINK FusionDialect FusionSupport)
