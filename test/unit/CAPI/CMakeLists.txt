fusion_unit_test(CAPITests CallTest.cpp SourceTest.cpp
  LINK FusionPublicC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(CAPITests PRIVATE LLVM_LIBRARY="$<TARGET_FILE:LLVM>")

fusion_unit_test(RuntimeOnlyTests RuntimeOnlyTest.cpp LINK FusionPublicRuntime)
target_compile_definitions(RuntimeOnlyTests PRIVATE
  PACKAGE_FOLDER="${PROJECT_SOURCE_DIR}/test/Package/Inputs")

fusion_unit_test(EmbeddingTests EmbeddingTest.cpp
  LINK FusionPublicMLIR FusionSimulator fmt::fmt-header-only)
fusion_use_mlir(EmbeddingTests)

foreach(suite CAPITests EmbeddingTests)
  target_compile_definitions(${suite} PRIVATE LOCALE_FOLDER="${FUSION_LOCALE_DIR}")
  add_dependencies(${suite} FusionTestLocale)
endforeach()

# It finds the simulator as the system's driver, so that a test can bring a
# context and a stream of its own.
set(driver_folder ${CMAKE_CURRENT_BINARY_DIR}/driver)
file(MAKE_DIRECTORY ${driver_folder})
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libFusionSimulator.so
  ${driver_folder}/libcuda.so.1 SYMBOLIC)
set_property(TARGET EmbeddingTests APPEND PROPERTY BUILD_RPATH ${driver_folder})
