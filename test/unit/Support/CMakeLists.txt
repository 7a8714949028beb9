fusion_unit_test(SupportTests
  FilesTest.cpp
  NumberFormatsTest.cpp
  TensorTest.cpp
  LINK FusionSupport FusionLLVM)
