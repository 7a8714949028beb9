fusion_mlir_library(FusionJit
  DiskCache.cpp
  HostCode.cpp
  HostCompiler.cpp
  KernelCompiler.cpp
  Nvrtc.cpp
  LINK FusionRuntime Threads::Threads)

add_library(FusionWithoutHostCode OBJECT EXCLUDE_FROM_ALL WithoutHostCode.cpp)
target_link_libraries(FusionWithoutHostCode PRIVATE fmt::fmt-header-only)
