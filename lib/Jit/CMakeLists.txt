fusion_mlir_library(FusionJit
  DiskCache.cpp
  HostCode.cpp
  HostCompiler.cpp
  KernelCompiler.cpp
  Nvrtc.cpp
  LINK FusionRuntime Threads::Threads)
