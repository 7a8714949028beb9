fusion_unit_test(CompilerTests CpuTest.cpp LINK FusionCompiler)
fusion_use_mlir(CompilerTests)
