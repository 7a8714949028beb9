fusion_library(FusionSupport
  Files.cpp
  Lapack.cpp
  Memory.cpp
  SharedLibrary.cpp
  Tensor.cpp
  LINK ${CMAKE_DL_LIBS})
