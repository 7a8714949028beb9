// Prints how many blocks of a kernel an H100's multiprocessor holds at once, by
// NVIDIA's own calculator.
//
//   occupancy THREADS REGISTERS SHARED_BYTES

#include <cuda_occupancy.h>

#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv) {
  if (argc != 4) {
    std::fputs("usage: occupancy THREADS REGISTERS SHARED_BYTES\n", stderr);
    return EXIT_FAILURE;
  }
  auto getNumber = [&](int index) {
    return static_cast<int>(std::strtol(argv[index], nullptr, /*base=*/10));
  };
  constexpr size_t kibibyte = 1024;

  cudaOccDeviceProp device;
  device.computeMajor = 9;
  device.computeMinor = 0;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = 2048;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.sharedMemPerBlock = 48 * kibibyte;
  device.sharedMemPerMultiprocessor = 228 * kibibyte;
  device.sharedMemPerBlockOptin = 227 * kibibyte;
  device.reservedSharedMemPerBlock = kibibyte;
  device.numSms = 132;

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = getNumber(1);
  kernel.numRegs = getNumber(2);
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = getNumber(3);
  kernel.numBlockBarriers = 1;

  cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                              getNumber(1), getNumber(3)) !=
      CUDA_OCC_SUCCESS) {
    std::fputs("occupancy: the calculator refuses these figures\n", stderr);
    return EXIT_FAILURE;
  }
  std::printf("%d\n", result.activeBlocksPerMultiprocessor);
}
