fusion_tool(fusion-opt FusionOpt.cpp LINK FusionCompiler)
