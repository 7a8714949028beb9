set(interfaces ../../include/fusion/Autodiff/Interfaces.td)
fusion_tablegen(${interfaces} include/fusion/Autodiff/Interfaces.h.inc -gen-op-interface-decls)
fusion_tablegen(${interfaces} include/fusion/Autodiff/Interfaces.cpp.inc -gen-op-interface-defs)

fusion_mlir_library(FusionAutodiff
  CompositeRules.cpp
  DotRules.cpp
  ElementwiseRules.cpp
  IndexingRules.cpp
  LinearAlgebraRules.cpp
  Pullback.cpp
  StructureRules.cpp
  LINK FusionDialect)
