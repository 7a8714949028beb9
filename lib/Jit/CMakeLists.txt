fusion_mlir_library(FusionJit
  CpuCode.cpp
  CpuCompiler.cpp
  DiskCache.cpp
  KernelCompiler.cpp
  Nvrtc.cpp
  LINK FusionRuntime Threads::Threads)
