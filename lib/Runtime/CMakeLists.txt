fusion_library(FusionRuntime
  CPU/BlasGemm.cpp
  CPU/CpuDevice.cpp
  CPU/CpuExecutable.cpp
  CPU/LapackCalls.cpp
  CPU/Libraries.cpp
  CPU/Matmul.cpp
  CPU/OneDnn.cpp
  CPU/OneDnnGemm.cpp
  CPU/SmallCholesky.cpp
  CPU/Team.cpp
  CPU/Threads.cpp
  CPU/VectorGemm.cpp
  CUDA/CublasLt.cpp
  CUDA/CudaDevice.cpp
  CUDA/CudaExecutable.cpp
  CUDA/Driver.cpp
  CUDA/LapackCalls.cpp
  CUDA/LapackChoice.cpp
  CUDA/Libraries.cpp
  CUDA/Matmul.cpp
  CUDA/SolverSession.cpp
  CUDA/Solvers.cpp
  CUDA/StridedCopier.cpp
  CUDA/Toolkit.cpp
  Call.cpp
  CallSizes.cpp
  DLPack.cpp
  Executable.cpp
  HostCalls.cpp
  Package.cpp
  PackageVersion1.cpp
  PackageVersion2.cpp
  PausingCall.cpp
  Plan.cpp
  Problems.cpp
  Records.cpp
  StridedView.cpp
  VerifyPlan.cpp
  LINK FusionSupport FusionCudaHeaders FusionDLPack)
if(NOT FUSION_CUDA_IS_IN_CHECKOUT)
  set_source_files_properties(CUDA/Toolkit.cpp PROPERTIES
    COMPILE_DEFINITIONS FUSION_CUDA_LIBRARY_DIR="${FUSION_CUDA_LIBRARY_DIR}")
endif()
