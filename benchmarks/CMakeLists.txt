add_executable(simulator-rate simulator-rate.cpp)
target_link_libraries(simulator-rate PRIVATE
  FusionSimulator fmt::fmt-header-only ${FUSION_NVRTC_LIBRARY})

add_executable(occupancy gpu/occupancy.cpp)
target_link_libraries(occupancy PRIVATE FusionCudaHeaders)

find_library(FUSION_DNNL_LIBRARY dnnl REQUIRED)
add_library(FusionBenchmarkBridge MODULE EXCLUDE_FROM_ALL cpu/bridge.cpp)
target_link_libraries(FusionBenchmarkBridge PRIVATE FusionCompiler ${FUSION_DNNL_LIBRARY})
fusion_use_mlir(FusionBenchmarkBridge)
