find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(FusionPython NB_SUPPRESS_WARNINGS NOMINSIZE Native.cpp)
target_link_libraries(FusionPython PRIVATE FusionCompiler FusionMLIR)
target_compile_definitions(FusionPython PRIVATE FUSION_VERSION="${PROJECT_VERSION}")
add_dependencies(FusionPython FusionGenerated FusionSimulator)
set(package ${CMAKE_CURRENT_BINARY_DIR}/fusion)
set_target_properties(FusionPython PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package}
  # With g++, hiding any symbols gives MLIR's traits other identities than its own.
  CXX_VISIBILITY_PRESET default
  INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  install(TARGETS FusionPython FusionSimulator LIBRARY DESTINATION fusion COMPONENT python)
  return()
endif()

# With this folder on PYTHONPATH, the package works as if it were installed.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS fusion/*.py fusion/*.pyi fusion/py.typed fusion/torch)
foreach(source IN LISTS sources ITEMS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libFusionSimulator.so)
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/fusion_compiler-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Name: fusion-compiler\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nfusion = fusion.torch:backend\n")
