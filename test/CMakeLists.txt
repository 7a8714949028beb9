add_subdirectory(unit)

if(FUSION_BUILD_PYTHON)
  get_directory_property(FUSION_PACKAGE_PYTHON DIRECTORY ../python DEFINITION Python_EXECUTABLE)
endif()
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

set(run_tests ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/run_tests.py
  ${FUSION_LIT} ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME fusion COMMAND ${run_tests})
add_custom_target(check-fusion COMMAND ${run_tests} USES_TERMINAL)
add_dependencies(check-fusion FusionTools FusionUnitTests
  FusionPlugin FusionPublicRuntime fusion-lsp-server)
if(FUSION_BUILD_PYTHON)
  add_dependencies(check-fusion FusionPython)
endif()
