fusion_library(FusionJit
  DiskCache.cpp
  KernelCompiler.cpp
  Nvrtc.cpp
  LINK FusionRuntime FusionLLVM Threads::Threads)
set_source_files_properties(Nvrtc.cpp PROPERTIES
  COMPILE_DEFINITIONS FUSION_NVRTC_LIBRARY="${FUSION_NVRTC_LIBRARY}")
