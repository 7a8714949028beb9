add_custom_target(FusionTools)
target_sources(FusionPublicC PRIVATE Tools.cpp)

# fusion_tool(<name> <source>... [LINK <target>...])
# The sources become a part of libFusion.so; see Tools.h.
function(fusion_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name}-code OBJECT ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}-code PUBLIC fmt::fmt-header-only ${ARG_LINK})
  fusion_use_mlir(${name}-code)
  target_link_libraries(FusionPublicC PRIVATE ${name}-code)

  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/Main.cpp)
  target_compile_definitions(${name} PRIVATE FUSION_TOOL_NAME="${name}")
  target_link_libraries(${name} PRIVATE FusionPublicC)
  add_dependencies(FusionTools ${name})
endfunction()

add_subdirectory(fusion-lsp-server)
add_subdirectory(fusion-opt)
add_subdirectory(fusion-plugin)
add_subdirectory(fusion-run)
add_subdirectory(fusion-translate)
