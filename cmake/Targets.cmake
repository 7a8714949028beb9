include_directories(${PROJECT_SOURCE_DIR}/include)
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  # Host arithmetic must round where the source says, as the kernels do.
  -ffp-contract=off
  # Assertions name their files, and installed binaries must not name the checkout.
  -fmacro-prefix-map=${PROJECT_BINARY_DIR}/= -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
  $<$<BOOL:${FUSION_WERROR}>:-Werror>
  # Lets ccache reuse objects that were built with the precompiled header.
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
# NVRTC loads its builtins by name. An RPATH serves that search; a RUNPATH doesn't.
add_link_options(LINKER:--disable-new-dtags)

# MLIR's headers and our ops' take seconds to parse, so all targets share one parse of them.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(FusionPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(FusionPrecompiled PRIVATE FusionMLIR fmt::fmt-header-only)
target_precompile_headers(FusionPrecompiled PRIVATE
  <fmt/format.h>
  <fusion/Dialect/Ops.h>
  <llvm/ADT/MapVector.h>
  <llvm/ADT/SetVector.h>
  <llvm/ADT/TypeSwitch.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/PassManager.h>)

# fusion_library(<name> <source>... [LINK <target>...])
function(fusion_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC fmt::fmt-header-only ${ARG_LINK})
endfunction()

function(fusion_use_mlir target)
  target_link_libraries(${target} PUBLIC FusionMLIR)
  target_precompile_headers(${target} REUSE_FROM FusionPrecompiled)
  add_dependencies(${target} FusionGenerated)
  # The precompiled header is built with -fPIC, and its users must match.
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

# As fusion_library, for code that includes MLIR.
function(fusion_mlir_library name)
  fusion_library(${name} ${ARGN})
  fusion_use_mlir(${name})
endfunction()

# fusion_tablegen(<input> <output, under the build folder> <mlir-tblgen flag>...)
add_custom_target(FusionGenerated)
add_dependencies(FusionPrecompiled FusionGenerated)
function(fusion_tablegen input output)
  set(path ${PROJECT_BINARY_DIR}/${output})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes}
            -I${PROJECT_SOURCE_DIR}/include -I${CMAKE_CURRENT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${input}
            --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${input} DEPFILE ${path}.d)
  string(MAKE_C_IDENTIFIER ${output} target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(FusionGenerated ${target})
endfunction()
