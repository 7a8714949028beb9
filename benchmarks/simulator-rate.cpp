// Prints how many thread-instructions a second the simulator runs, on kernels
// that stress its arithmetic, its global checks and its shared checks.

#include "fusion/Simulator/Simulator.h"

#include <fmt/core.h>
#include <nvrtc.h>

#include <cmath>
#include <cstdlib>
#include <ctime>
#include <string>
#include <vector>

namespace {

constexpr unsigned rows = 50272, columns = 768;

constexpr const char *source = R"(
constexpr int columns = 768;

__device__ float sumWarp(float x) {
  for (int distance = 16; distance; distance /= 2)
    x += __shfl_xor_sync(~0u, x, distance);
  return x;
}

__device__ float gelu(float x) { return 0.5f * x * (1 + erff(x * 0.70710678f)); }

__device__ unsigned toFP8(float low, float high) {
  unsigned short pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}

// A warp for each row.
extern "C" __global__ void normGeluQuantize(const float4 *__restrict__ x, unsigned *y) {
  int lane = threadIdx.x % 32, first = (blockIdx.x * 8 + threadIdx.x / 32) * columns / 4;
  float4 v[6];
  float sum = 0, squares = 0;
  for (int i = 0; i < 6; ++i) {
    v[i] = x[first + 32 * i + lane];
    sum += v[i].x + v[i].y + v[i].z + v[i].w;
  }
  float mean = sumWarp(sum) / columns;
  for (float4 &e : v) {
    e = {e.x - mean, e.y - mean, e.z - mean, e.w - mean};
    squares += e.x * e.x + e.y * e.y + e.z * e.z + e.w * e.w;
  }
  float r = rsqrtf(sumWarp(squares) / columns + 1e-5f);
  for (int i = 0; i < 6; ++i) {
    // The first two rows stand in for gamma and beta.
    float4 e = v[i], g = x[32 * i + lane], b = x[columns / 4 + 32 * i + lane];
    y[first + 32 * i + lane] =
        toFP8(gelu(e.x * r * g.x + b.x), gelu(e.y * r * g.y + b.y)) |
        toFP8(gelu(e.z * r * g.z + b.z), gelu(e.w * r * g.w + b.w)) << 16;
  }
}

extern "C" __global__ void scalarCopy(const float *x, float *y) {
  int i = blockIdx.x * 256 + threadIdx.x;
  y[i] = x[i];
}

extern "C" __global__ void tiledTranspose(const float *__restrict__ x, float *y) {
  __shared__ float tile[32][33];
  int lane = threadIdx.x % 32, rows = gridDim.x / (columns / 32) * 32;
  int row = blockIdx.x / (columns / 32) * 32, column = blockIdx.x % (columns / 32) * 32;
  for (int i = threadIdx.x / 32; i < 32; i += 8)
    tile[i][lane] = x[(row + i) * columns + column + lane];
  __syncthreads();
  for (int i = threadIdx.x / 32; i < 32; i += 8)
    y[(column + i) * rows + row + lane] = tile[lane][i];
})";

void check(bool succeeded, const char *message) {
  if (succeeded)
    return;
  fmt::print(stderr, "error: {}\n", message);
  std::exit(1);
}

void check(CUresult status) {
  check(status == CUDA_SUCCESS, fusionSimGetLastError());
}

void check(nvrtcResult status) {
  check(status == NVRTC_SUCCESS, nvrtcGetErrorString(status));
}

CUmodule loadKernels() {
  const char *option = "-arch=compute_90";
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source, nullptr, 0, nullptr, nullptr));
  check(nvrtcCompileProgram(program, 1, &option));
  size_t size = 0;
  check(nvrtcGetPTXSize(program, &size));
  std::string ptx(size, '\0');
  check(nvrtcGetPTX(program, ptx.data()));
  check(nvrtcDestroyProgram(&program));
  CUmodule module = nullptr;
  check(cuModuleLoadData(&module, ptx.c_str()));
  return module;
}

void measure(CUmodule module, const char *name, unsigned elementsPerBlock,
             CUdeviceptr input) {
  CUfunction kernel = nullptr;
  check(cuModuleGetFunction(&kernel, module, name));
  CUdeviceptr output = 0;
  check(cuMemAlloc(&output, sizeof(float) * rows * columns));
  void *arguments[] = {&input, &output};
  std::clock_t start = std::clock();
  check(cuLaunchKernel(kernel, rows * columns / elementsPerBlock, 1, 1, 256, 1,
                       1, 0, nullptr, arguments, nullptr));
  double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  FusionSimCounters counters{};
  check(fusionSimGetCounters(&counters));
  check(cuMemFree(output));
  double millions = counters.threadInstructions / 1e6;
  fmt::print("{:18}{:>22.0f}{:>13.2f}{:>10.0f}\n", name, millions, seconds,
             millions / seconds);
}

} // namespace

int main() try {
  FusionSimOptions options{90};
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuInit(0));
  check(fusionSimCreateDevice(&options, &device));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxPushCurrent(context));
  CUmodule module = loadKernels();

  std::vector<float> values(size_t{rows} * columns);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(static_cast<float>(i % 100003));
  CUdeviceptr input = 0;
  check(cuMemAlloc(&input, values.size() * sizeof(float)));
  check(cuMemcpyHtoD(input, values.data(), values.size() * sizeof(float)));

  fmt::print("{:18}{:>22}{:>13}{:>10}\n", "kernel", "M thread-instructions",
             "CPU seconds", "M/second");
  measure(module, "normGeluQuantize", 8 * columns, input);
  measure(module, "scalarCopy", 256, input);
  measure(module, "tiledTranspose", 32 * 32, input);
} catch (const std::exception &error) {
  std::fputs(error.what(), stderr);
  return 1;
}
