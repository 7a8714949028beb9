# The three public libraries. Each has all that the one before it has.

add_library(FusionRuntimeEntries OBJECT Run.cpp Runtime.cpp Xla.cpp)
target_link_libraries(FusionRuntimeEntries PUBLIC FusionRuntime)
target_compile_definitions(FusionRuntimeEntries PRIVATE FUSION_VERSION="${PROJECT_VERSION}")

add_library(FusionCompilerEntries OBJECT Compile.cpp ProgramCache.cpp)
target_link_libraries(FusionCompilerEntries PUBLIC FusionCompiler)
fusion_use_mlir(FusionCompilerEntries)

# fusion_public_library(<name in the Fusion:: namespace> <file name> <target to link>...)
function(fusion_public_library name file)
  add_library(FusionPublic${name} SHARED)
  target_link_libraries(FusionPublic${name} PRIVATE ${ARGN})
  target_include_directories(FusionPublic${name} SYSTEM INTERFACE
    $<BUILD_INTERFACE:${FUSION_DLPACK_INCLUDE_DIR}>)
  # Threads' destructors and exit handlers would outlive an unloaded library.
  target_link_options(FusionPublic${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(FusionPublic${name} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${file})
  add_dependencies(FusionPublic${name} FusionSimulator)
endfunction()

fusion_public_library(Runtime FusionRuntime FusionRuntimeEntries)
fusion_public_library(C Fusion FusionRuntimeEntries FusionCompilerEntries)
fusion_public_library(MLIR FusionMLIR FusionRuntimeEntries FusionCompilerEntries)

target_sources(FusionPublicRuntime PRIVATE NoLinker.cpp)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
foreach(library FusionPublicRuntime FusionPublicC)
  target_link_options(${library} PRIVATE
    LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:-z,defs)
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${exports} SOVERSION 1)
endforeach()

# With a hidden copy of LLVM, it can share a process with any other. The tools add their
# code to it, so that a wheel has one such copy.
set_target_properties(FusionPublicC PROPERTIES FUSION_STATIC ON)
target_sources(FusionPublicC PRIVATE OlderGlibc.cpp)

# This one shares the host's MLIR instead. A host's op may use any part of the
# dialect, so all of that is linked.
target_sources(FusionPublicMLIR PRIVATE CppApi.cpp $<TARGET_OBJECTS:FusionDialect>)
target_link_libraries(FusionPublicMLIR PRIVATE FusionMLIR)
target_precompile_headers(FusionPublicMLIR REUSE_FROM FusionPrecompiled)
set_target_properties(FusionPublicMLIR PROPERTIES DEFINE_SYMBOL "" SOVERSION ${PROJECT_VERSION})
