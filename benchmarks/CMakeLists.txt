add_executable(simulator-rate simulator-rate.cpp)
target_link_libraries(simulator-rate PRIVATE
  FusionSimulator fmt::fmt-header-only ${FUSION_NVRTC_LIBRARY})

add_executable(occupancy gpu/occupancy.cpp)
target_link_libraries(occupancy PRIVATE FusionCudaHeaders)

find_path(FUSION_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
if(FUSION_DNNL_LIBRARY AND FUSION_DNNL_INCLUDE_DIR)
  add_library(FusionBenchmarkBridge MODULE EXCLUDE_FROM_ALL cpu/bridge.cpp)
  target_include_directories(FusionBenchmarkBridge SYSTEM PRIVATE ${FUSION_DNNL_INCLUDE_DIR})
  target_link_libraries(FusionBenchmarkBridge PRIVATE FusionCompiler ${FUSION_DNNL_LIBRARY})
  fusion_use_mlir(FusionBenchmarkBridge)
endif()
