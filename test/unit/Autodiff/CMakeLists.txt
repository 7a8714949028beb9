fusion_unit_test(AutodiffTests RuleTest.cpp LINK FusionTransforms)
fusion_use_mlir(AutodiffTests)
