# Every build has these targets, so that clang-tidy sees their sources. Only one
# with FUSION_FUZZ can guide them.
add_custom_target(FusionFuzzers)

# fusion_fuzzer(<name> <source>... [LINK <target>...])
function(fusion_fuzzer name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(fuzz-${name} PRIVATE ${ARG_LINK})
  # libFuzzer would put libstdc++ before a shared ASan, which must come first.
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer -static-libsan)
  add_dependencies(FusionFuzzers fuzz-${name})
endfunction()

fusion_fuzzer(package Package.cpp LINK FusionRuntime FusionLLVM)
fusion_fuzzer(tensor-file TensorFile.cpp LINK FusionTensorFiles)

# The simulator's library hides what this calls.
fusion_fuzzer(ptx Ptx.cpp $<TARGET_OBJECTS:FusionSimulator>
  LINK FusionCudaHeaders FusionSupport Threads::Threads)
target_include_directories(fuzz-ptx PRIVATE ${PROJECT_SOURCE_DIR}/lib/Simulator)
