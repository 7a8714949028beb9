// Stands in for NVIDIA's driver to test the host code that the simulator never
// reaches. It runs no kernels, and logs the calls that matter. The variables
// FAKE_ARCHITECTURE and FAKE_DRIVER_VERSION say what it passes for.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

static std::string callLog;
static int contextDepth = 0;

static CUresult record(const std::string &call) {
  callLog += call + " ";
  return contextDepth > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static int getSetting(const char *name, int otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

template <typename Handle>
static CUresult create(Handle *handle) {
  *handle = reinterpret_cast<Handle>(&callLog);
  return CUDA_SUCCESS;
}

extern "C" void takeCallLog(std::string *log) {
  *log = std::exchange(callLog, "");
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) {
  *version = getSetting("FAKE_DRIVER_VERSION", 13000);
  return CUDA_SUCCESS;
}
CUresult cuGetErrorName(CUresult, const char **name) {
  *name = "FAKE_ERROR";
  return CUDA_SUCCESS;
}
CUresult cuGetErrorString(CUresult, const char **text) {
  *text = "a fake failure";
  return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char *name, int size, CUdevice) {
  std::snprintf(name, size, "Fake GPU");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
  int architecture = getSetting("FAKE_ARCHITECTURE", 86);
  *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
               ? architecture / 10
           : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
               ? architecture % 10
           : which == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE ? 32
                                                        : 84;
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  return create(context);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  callLog += "release";
  return CUDA_SUCCESS;
}
CUresult cuCtxPushCurrent(CUcontext) {
  ++contextDepth;
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext *) {
  --contextDepth;
  return CUDA_SUCCESS;
}
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  *address = 256;
  return bytes > 1000 ? CUDA_ERROR_OUT_OF_MEMORY
                      : record("alloc" + std::to_string(bytes));
}
CUresult cuMemFree(CUdeviceptr) { return record("free"); }
CUresult cuMemcpyHtoD(CUdeviceptr, const void *, size_t) {
  return record("upload");
}
CUresult cuStreamSynchronize(CUstream) { return record("sync"); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  std::string text = static_cast<const char *>(image);
  if (text == "foreign")
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (text == "damaged")
    return CUDA_ERROR_INVALID_IMAGE;
  if (text.ends_with("too new"))
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  create(module);
  return record(text.size() > 100 ? "load" : "load:" + text);
}
CUresult cuModuleUnload(CUmodule) { return record("unload"); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *) {
  return create(function);
}
/// Takes every kernel to have three parameters.
CUresult cuLaunchKernel(CUfunction, unsigned blocks, unsigned, unsigned,
                        unsigned threads, unsigned, unsigned, unsigned,
                        CUstream, void **parameters, void **) {
  std::string call =
      "launch" + std::to_string(blocks) + "x" + std::to_string(threads);
  for (int i = 0; i < 3; ++i)
    call += ":" + std::to_string(*static_cast<int64_t *>(parameters[i]));
  return record(call);
}

CUresult cuEventCreate(CUevent *event, unsigned) { return create(event); }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent, CUstream) { return record("event"); }
/// Gives 101, 100, ... 1, and starts again. Every driver has this version.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent, CUevent) {
  static int calls = 0;
  *milliseconds = static_cast<float>(101 - calls++ % 101);
  return CUDA_SUCCESS;
}
