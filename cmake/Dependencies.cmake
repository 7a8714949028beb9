find_program(FUSION_LLVM_CONFIG NAMES llvm-config-22 llvm-config)
if(FUSION_LLVM_CONFIG)
  execute_process(COMMAND ${FUSION_LLVM_CONFIG} --prefix
    OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND CMAKE_PREFIX_PATH ${llvm_prefix})
endif()
find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Fusion needs MLIR 22, but found ${LLVM_PACKAGE_VERSION} "
                      "in ${MLIR_DIR}. Set MLIR_DIR to MLIR 22's lib/cmake/mlir.")
endif()
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

find_path(FUSION_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(FusionDLPack INTERFACE)
target_include_directories(FusionDLPack SYSTEM INTERFACE ${FUSION_DLPACK_INCLUDE_DIR})

# Only the wheel and a benchmark need oneDNN at build time.
find_library(FUSION_DNNL_LIBRARY NAMES dnnl libdnnl.so.3 libdnnl.so.2)

# CUDA's libraries are loaded at run time, so the build needs only the headers.
set(FUSION_CUDA_ROOT "" CACHE PATH "A folder of CUDA 12.8 or later that holds include/ and lib/")
set(cuda_roots ${FUSION_CUDA_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
find_path(FUSION_CUDA_INCLUDE_DIR nvrtc.h
  HINTS ${cuda_roots} PATH_SUFFIXES include NO_CACHE)
find_library(FUSION_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
  HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib NO_CACHE)
if(EXISTS ${FUSION_CUDA_INCLUDE_DIR}/cuda.h)
  file(STRINGS ${FUSION_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
endif()
if(NOT FUSION_NVRTC_LIBRARY OR NOT cuda_version GREATER_EQUAL 12080
   OR NOT EXISTS ${FUSION_CUDA_INCLUDE_DIR}/cublasLt.h
   OR NOT EXISTS ${FUSION_CUDA_INCLUDE_DIR}/cusolverDn.h)
  message(FATAL_ERROR "Fusion needs cuda.h, cublasLt.h, cusolverDn.h, nvrtc.h and libnvrtc of "
                      "CUDA 12.8 or later. Set FUSION_CUDA_ROOT to a folder that has them, or let "
                      "./dev install them.")
endif()

# Installed files must not name the checkout, so a toolkit within it is found by
# a search path instead; see also Install.cmake.
cmake_path(GET FUSION_NVRTC_LIBRARY PARENT_PATH FUSION_CUDA_LIBRARY_DIR)
foreach(root ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  cmake_path(IS_PREFIX root ${FUSION_CUDA_LIBRARY_DIR} NORMALIZE is_inside)
  if(is_inside)
    set(FUSION_CUDA_IS_IN_CHECKOUT TRUE)
    set(CMAKE_BUILD_RPATH ${FUSION_CUDA_LIBRARY_DIR})
  endif()
endforeach()

add_library(FusionCudaHeaders INTERFACE)
target_include_directories(FusionCudaHeaders SYSTEM INTERFACE ${FUSION_CUDA_INCLUDE_DIR})

# MLIR's imported archives depend on libLLVM.so, so the files are named instead.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(JOIN archives "\n" archives)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/static/archives.rsp CONTENT "${archives}")
find_library(FUSION_ZLIB NAMES libz.a libz.so.1 REQUIRED)
find_library(FUSION_ZSTD NAMES libzstd.a libzstd.so.1 REQUIRED)
add_library(FusionArchives INTERFACE)
target_link_libraries(FusionArchives INTERFACE
  -Wl,--start-group,@${PROJECT_BINARY_DIR}/static/archives.rsp,--end-group
  ${FUSION_ZLIB} ${FUSION_ZSTD})

# A binary with this property links those instead of the shared libraries.
set(is_static $<BOOL:$<TARGET_PROPERTY:FUSION_STATIC>>)

add_library(FusionLLVM INTERFACE)
target_include_directories(FusionLLVM SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(FusionLLVM INTERFACE $<IF:${is_static},FusionArchives,LLVM>)

add_library(FusionMLIR INTERFACE)
target_include_directories(FusionMLIR SYSTEM INTERFACE
  ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
target_link_libraries(FusionMLIR INTERFACE $<$<NOT:${is_static}>:MLIR> FusionLLVM)
