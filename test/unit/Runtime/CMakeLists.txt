add_library(FakeDriver MODULE FakeDriver.cpp)
target_link_libraries(FakeDriver PRIVATE FusionCudaHeaders)
set_target_properties(FakeDriver PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake-driver
  OUTPUT_NAME cuda SUFFIX .so.1)

fusion_unit_test(RuntimeTests
  CublasLtTest.cpp
  ExecutableTest.cpp
  GpuHostCodeTest.cpp
  LaunchCostTest.cpp
  PackageTest.cpp
  PlanTest.cpp
  RecordsTest.cpp
  StridedViewTest.cpp
  LINK FusionJit)
add_dependencies(RuntimeTests FakeDriver FusionSimulator)
target_compile_definitions(RuntimeTests PRIVATE
  FAKE_DRIVER="$<TARGET_FILE:FakeDriver>"
  SIMULATOR="$<TARGET_FILE:FusionSimulator>")
set_source_files_properties(PackageTest.cpp PROPERTIES
  COMPILE_DEFINITIONS PACKAGE_FOLDER="${PROJECT_SOURCE_DIR}/test/Package/Inputs")
