cmake_minimum_required(VERSION 3.25)
project(EmbedCpp LANGUAGES C CXX)

find_package(Fusion 0.1 REQUIRED COMPONENTS MLIR)

list(APPEND CMAKE_MODULE_PATH ${LLVM_CMAKE_DIR} ${MLIR_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${Fusion_INCLUDE_DIR} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})

set(LLVM_TARGET_DEFINITIONS HostOps.td)
mlir_tablegen(HostDialect.h.inc -gen-dialect-decls)
mlir_tablegen(HostDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(HostOps.h.inc -gen-op-decls)
mlir_tablegen(HostOps.cpp.inc -gen-op-defs)

add_executable(embed-cpp main.cpp ${TABLEGEN_OUTPUT})
target_link_libraries(embed-cpp PRIVATE Fusion::MLIR)
