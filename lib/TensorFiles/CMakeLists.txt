fusion_library(FusionTensorFiles
  Checkpoint.cpp
  Json.cpp
  Npy.cpp
  Safetensors.cpp
  TensorFile.cpp
  LINK FusionSupport FusionLLVM)
