fusion_library(FusionRuntime
  CUDA/Device.cpp
  CUDA/Driver.cpp
  CUDA/Executable.cpp
  CUDA/HostCalls.cpp
  Plan.cpp
  LINK FusionSupport FusionCudaHeaders)
