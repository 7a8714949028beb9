add_library(FusionPlugin MODULE FusionPlugin.cpp)
target_link_libraries(FusionPlugin PRIVATE FusionPublicMLIR fmt::fmt-header-only)
fusion_use_mlir(FusionPlugin)
set_source_files_properties(FusionPlugin.cpp PROPERTIES
  COMPILE_DEFINITIONS FUSION_VERSION="${PROJECT_VERSION}")
set_target_properties(FusionPlugin PROPERTIES PREFIX "" DEFINE_SYMBOL "")
