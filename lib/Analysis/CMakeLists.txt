fusion_mlir_library(FusionAnalysis
  CpuSchedule.cpp
  Donation.cpp
  GpuKernel.cpp
  GpuSchedule.cpp
  GpuTarget.cpp
  IndexExpr.cpp
  KernelForm.cpp
  Placement.cpp
  Primitives.cpp
  RunningSum.cpp
  ScheduledKernel.cpp
  Target.cpp
  LINK FusionDialect FusionSupport)
