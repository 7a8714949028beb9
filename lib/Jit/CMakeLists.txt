fusion_library(FusionJit
  DiskCache.cpp
  KernelCompiler.cpp
  Nvrtc.cpp
  LINK FusionRuntime FusionLLVM Threads::Threads)
