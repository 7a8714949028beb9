add_executable(simulator-rate simulator-rate.cpp)
target_link_libraries(simulator-rate PRIVATE
  FusionSimulator fmt::fmt-header-only ${FUSION_NVRTC_LIBRARY})
