# FUSION_SANITIZE and FUSION_FUZZ. The tests' side is in test/sanitizers.cfg.py.

if(FUSION_FUZZ)
  set(FUSION_SANITIZE ON)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(NOT FUSION_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "FUSION_SANITIZE needs clang, but the compiler is ${CMAKE_CXX_COMPILER}.")
endif()

# With a shared run time, the libraries still have no undefined symbols, and a
# host that is not instrumented can preload it.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE FUSION_SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS ${FUSION_SANITIZER_RUNTIME})
  message(FATAL_ERROR "FUSION_SANITIZE needs ${FUSION_SANITIZER_RUNTIME}, which Debian has in "
                      "libclang-rt-22-dev.")
endif()
cmake_path(GET FUSION_SANITIZER_RUNTIME PARENT_PATH runtime_folder)

set(sanitizers -fsanitize=address,undefined)
set(FUSION_SANITIZER_LINK_OPTIONS ${sanitizers} -shared-libsan -Wl,-rpath,${runtime_folder})
add_link_options(${FUSION_SANITIZER_LINK_OPTIONS})
add_compile_options(${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer
  -O1 -gline-tables-only)
# These check the indices of spans and vectors, which ASan sees only past an allocation's end.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
