fusion_library(FusionRuntime
  CUDA/CublasLt.cpp
  CUDA/Device.cpp
  CUDA/Driver.cpp
  CUDA/Executable.cpp
  CUDA/HostCalls.cpp
  CUDA/Libraries.cpp
  CUDA/Matmul.cpp
  CUDA/Toolkit.cpp
  Plan.cpp
  LINK FusionSupport FusionCudaHeaders)
set_source_files_properties(CUDA/Toolkit.cpp PROPERTIES
  COMPILE_DEFINITIONS FUSION_NVRTC_LIBRARY="${FUSION_NVRTC_LIBRARY}")
