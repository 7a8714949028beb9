fusion_library(FusionTarget
  GpuTarget.cpp
  Target.cpp
  LINK FusionMLIR FusionSupport)
