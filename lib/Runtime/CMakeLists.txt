fusion_library(FusionRuntime
  CPU/BlasGemm.cpp
  CPU/Executable.cpp
  CPU/HostCalls.cpp
  CPU/LapackCalls.cpp
  CPU/Libraries.cpp
  CPU/Matmul.cpp
  CPU/OneDnnGemm.cpp
  CPU/SmallCholesky.cpp
  CPU/Threads.cpp
  CUDA/CublasLt.cpp
  CUDA/Device.cpp
  CUDA/Driver.cpp
  CUDA/Executable.cpp
  CUDA/Graph.cpp
  CUDA/HostCalls.cpp
  CUDA/LapackCalls.cpp
  CUDA/LapackChoice.cpp
  CUDA/Libraries.cpp
  CUDA/Matmul.cpp
  CUDA/SolverSession.cpp
  CUDA/Solvers.cpp
  CUDA/StridedCopier.cpp
  CUDA/Toolkit.cpp
  Package.cpp
  Plan.cpp
  Problems.cpp
  StridedView.cpp
  VerifyPlan.cpp
  LINK FusionSupport FusionCudaHeaders)
target_include_directories(FusionRuntime SYSTEM PRIVATE ${FUSION_DNNL_INCLUDE_DIR})
if(NOT FUSION_CUDA_IS_IN_CHECKOUT)
  set_source_files_properties(CUDA/Toolkit.cpp PROPERTIES
    COMPILE_DEFINITIONS FUSION_CUDA_LIBRARY_DIR="${FUSION_CUDA_LIBRARY_DIR}")
endif()
