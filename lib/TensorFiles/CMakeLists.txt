fusion_library(FusionTensorFiles
  Npy.cpp
  Safetensors.cpp
  TensorFile.cpp
  LINK FusionSupport FusionLLVM)
