#include "SolverSession.h"

using namespace fusion;
using namespace fusion::cuda;

/// `array[i] = first + i * stride`. The driver compiles it, for any GPU.
static constexpr const char *pointerKernelPtx = R"(
.version 8.0
.target sm_75
.address_size 64

.visible .entry fill_pointers(.param .u64 array, .param .u64 first,
                              .param .u64 stride, .param .u32 count) {
  .reg .pred %isPastEnd;
  .reg .b32 %block, %threads, %thread, %index, %count;
  .reg .b64 %array, %first, %stride, %wide, %pointer, %slot;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %index, %block, %threads, %thread;
  ld.param.u32 %count, [count];
  setp.ge.u32 %isPastEnd, %index, %count;
  @%isPastEnd bra done;
  ld.param.u64 %array, [array];
  ld.param.u64 %first, [first];
  ld.param.u64 %stride, [stride];
  cvta.to.global.u64 %array, %array;
  cvt.u64.u32 %wide, %index;
  mad.lo.u64 %pointer, %wide, %stride, %first;
  mad.lo.u64 %slot, %wide, 8, %array;
  st.global.u64 [%slot], %pointer;
done:
  ret;
}
)";

SolverSession::~SolverSession() {
  // Releasing fails only in a context that an earlier, reported error broke.
  (void)context->enter([&](const Driver &driver) {
    if (module)
      driver.cuModuleUnload.tryCall(module);
    if (blas)
      cublas->cublasDestroy.tryCall(blas);
    if (syevjOptions)
      cusolver->cusolverDnDestroySyevjInfo.tryCall(syevjOptions);
    if (gesvdjOptions)
      cusolver->cusolverDnDestroyGesvdjInfo.tryCall(gesvdjOptions);
    if (solver)
      cusolver->cusolverDnDestroy.tryCall(solver);
    return Status();
  });
}

Status SolverSession::startCublas(const SharedLibrary &file) {
  if (cublas)
    return {};
  return cublas.emplace(file, ElementType::F32).cublasCreate(&blas);
}

Status SolverSession::startCusolver(const SharedLibrary &file) {
  if (cusolver)
    return {};
  cusolver.emplace(file, ElementType::F32);
  FUSION_TRY(cusolver->cusolverDnCreate(&solver));
  FUSION_TRY(cusolver->cusolverDnCreateSyevjInfo(&syevjOptions));
  return cusolver->cusolverDnCreateGesvdjInfo(&gesvdjOptions);
}

Status SolverSession::loadPointerKernel() {
  if (module)
    return {};
  const Driver &driver = *context->driver;
  FUSION_TRY(driver.cuModuleLoadData(&module, pointerKernelPtx));
  return driver.cuModuleGetFunction(&pointerKernel, module, "fill_pointers");
}

Status SolverSession::fillPointers(CUdeviceptr array, CUdeviceptr first,
                                   uint64_t stride, uint32_t count,
                                   CUstream stream) const {
  constexpr uint32_t threads = 128;
  void *parameters[] = {&array, &first, &stride, &count};
  return context->driver->cuLaunchKernel(
      pointerKernel, (count + threads - 1) / threads, 1, 1, threads, 1, 1,
      /*sharedMemBytes=*/0, stream, parameters, /*extra=*/nullptr);
}
