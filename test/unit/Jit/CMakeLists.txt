fusion_unit_test(JitTests KernelCompilerTest.cpp LINK FusionJit)
