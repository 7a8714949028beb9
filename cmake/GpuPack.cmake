# The FusionGpuPack target, which assembles gpu-pack/ in the build folder.

# Links a target's objects again, stripped, so that they need only glibc.
function(fusion_link_statically copy original)
  target_sources(${copy} PRIVATE $<TARGET_OBJECTS:${original}>)
  target_link_libraries(${copy} PRIVATE $<TARGET_PROPERTY:${original},LINK_LIBRARIES>)
  target_link_options(${copy} PRIVATE $<TARGET_PROPERTY:${original},LINK_OPTIONS>
    -static-libstdc++ -static-libgcc -s LINKER:--gc-sections)
  set_target_properties(${copy} PROPERTIES
    FUSION_STATIC ON
    LINKER_LANGUAGE CXX
    OUTPUT_NAME ${original}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static/bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static/lib)
  add_dependencies(FusionGpuPack ${copy})
endfunction()

add_custom_target(FusionGpuPack
  COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/make_gpu_pack.py
          ${PROJECT_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR} ${FUSION_LIT}
  USES_TERMINAL)

add_library(FusionSimulator-static MODULE EXCLUDE_FROM_ALL)
fusion_link_statically(FusionSimulator-static FusionSimulator)

get_target_property(tools FusionTools MANUALLY_ADDED_DEPENDENCIES)
foreach(tool IN LISTS tools)
  add_executable(${tool}-static EXCLUDE_FROM_ALL)
  fusion_link_statically(${tool}-static ${tool})
  # LLVM's code generator alone would exceed the pack's size.
  target_sources(${tool}-static PRIVATE $<TARGET_OBJECTS:FusionWithoutHostCode>)
endforeach()
