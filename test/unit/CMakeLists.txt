find_package(GTest REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# fusion_unit_test(<name> <source>... [LINK <target>...])
# lit finds the binaries in this folder by their suffix, Tests.
add_custom_target(FusionUnitTests)
function(fusion_unit_test name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${ARG_LINK})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/unit)
  add_dependencies(FusionUnitTests ${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
