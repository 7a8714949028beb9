fusion_tool(fusion-run
  Console.cpp
  fusion-run.cpp
  Inputs.cpp
  Options.cpp
  RandomInputs.cpp
  Report.cpp
  Summary.cpp
  LINK FusionCompiler FusionJit FusionReference FusionTensorFiles)
target_compile_definitions(fusion-run PRIVATE FUSION_VERSION="${PROJECT_VERSION}")
add_dependencies(fusion-run FusionSimulator)
