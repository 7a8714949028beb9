fusion_tool(fusion-translate FusionTranslate.cpp LINK FusionCompiler)
