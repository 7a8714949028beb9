cmake_minimum_required(VERSION 3.25)
project(Fusion VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Assertions stay on: they cost little beside NVRTC.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

option(FUSION_BUILD_TESTS "Build the tests" ON)
option(FUSION_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(dialects)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(benchmarks)
if(FUSION_BUILD_TESTS)
  add_subdirectory(test)
endif()
