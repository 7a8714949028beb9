fusion_unit_test(DialectTests IndexExprTest.cpp LINK FusionDialect)
