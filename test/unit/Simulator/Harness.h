// Runs CUDA and PTX on the simulator, through its exported functions alone.

#ifndef FUSION_TEST_SIMULATOR_HARNESS_H
#define FUSION_TEST_SIMULATOR_HARNESS_H

#include "fusion/Simulator/Simulator.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(call, CUDA_SUCCESS) << fusionSimGetLastError()

namespace fusion::test {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int architectures[] = {80, 86, 89, 90, 100, 103, 120, 121};

/// Compiles CUDA to PTX. `KERNEL` stands for `extern "C" __global__ void`, and
/// `t` and `block` for the indices along x.
std::string compile(const std::string &cuda, int architecture);

/// A fresh device, whose context is current while this lives.
class Simulator {
public:
  explicit Simulator(FusionSimOptions options = {90});
  Simulator(const Simulator &) = delete;
  ~Simulator();

  CUdeviceptr allocate(size_t bytes);

  template <typename T>
  CUdeviceptr upload(const std::vector<T> &values) {
    CUdeviceptr address = allocate(values.size() * sizeof(T));
    EXPECT_OK(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(T)));
    return address;
  }

  template <typename T>
  std::vector<T> download(CUdeviceptr address, size_t count) {
    std::vector<T> values(count);
    EXPECT_OK(cuMemcpyDtoH(values.data(), address, count * sizeof(T)));
    return values;
  }

  /// These return the module's kernel `k`.
  CUfunction loadPtx(const std::string &ptx);
  CUfunction load(const std::string &cuda) {
    return loadPtx(compile(cuda, architecture));
  }

  /// Launches and waits. Returns the description of any failure.
  template <typename... Args>
  std::string run(CUfunction kernel, unsigned blocks, unsigned threads,
                  Args... args) {
    void *pointers[] = {&args..., nullptr};
    status = cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, nullptr,
                            pointers, nullptr);
    if (status == CUDA_SUCCESS)
      status = cuStreamSynchronize(nullptr);
    return status == CUDA_SUCCESS ? "" : fusionSimGetLastError();
  }

  FusionSimCounters getCounters();

  /// Runs `code` for each (a, b, c) in `operands`, and gives the values of d.
  /// The registers come in three widths, such as a16, a32 and a64.
  std::vector<uint64_t>
  evaluate(const std::string &code,
           const std::vector<std::array<uint64_t, 3>> &operands);

  int architecture;
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  /// Of the last run.
  CUresult status = CUDA_SUCCESS;
};

/// A module whose kernel `k(out)` has `body` from line 7 on, and registers %p,
/// %h, %r and %rd. %rd0 holds `out`.
std::string wrapPtx(const std::string &body, int target = 90);

struct InstructionCase {
  const char *code;
  uint64_t expected;
  uint64_t a = 0, b = 0, c = 0;
};

void expectResults(const std::vector<InstructionCase> &cases);

} // namespace fusion::test

#endif // FUSION_TEST_SIMULATOR_HARNESS_H
