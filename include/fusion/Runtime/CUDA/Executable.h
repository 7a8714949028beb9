// A Plan that is loaded on a CUDA device.

#ifndef FUSION_RUNTIME_CUDA_EXECUTABLE_H
#define FUSION_RUNTIME_CUDA_EXECUTABLE_H

#include "fusion/Runtime/CUDA/Device.h"
#include "fusion/Runtime/Plan.h"

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace fusion::cuda {

class Driver;
class Libraries;
class PreparedCall;

/// The device memory of one call. Each address is aligned to 16 bytes, and may
/// be null where the size is zero. No two may overlap, but for arguments.
struct Bindings {
  std::span<const CUdeviceptr> arguments;
  std::span<const CUdeviceptr> results;
  /// Holds `getPlan().workspaceBytes`, and is aligned to
  /// `Plan::workspaceAlignment`.
  CUdeviceptr workspace = 0;
};

/// Called with a step's index once it is enqueued. An error stops the call.
using StepObserver = std::function<Status(size_t)>;

/// A call with its addresses fixed, which takes one launch however many steps
/// it has. It keeps its executable's kernels loaded.
class Graph {
public:
  Status enqueue(CUstream stream) const;

private:
  friend class Executable;
  struct State;
  std::shared_ptr<const State> state;
};

/// How a call's steps reach the stream.
enum class Submission { Steps, Graph };

/// Never changes once loaded, so many threads may call it at once.
class Executable {
public:
  /// Loads the kernels, uploads the constants and prepares the library calls.
  static Result<Executable> load(Device device, Plan plan);

  const Device &getDevice() const { return device; }
  /// As it runs: with a fallback in the place of each call that needs one,
  /// and a workspace that holds the scratch memory that the libraries ask for.
  const Plan &getPlan() const { return plan; }

  /// Puts every step on `stream`. This neither allocates nor synchronizes, so a
  /// CUDA graph can capture it.
  Status enqueue(const Bindings &bindings, CUstream stream,
                 const StepObserver &afterStep = {}) const;

  /// Captures a call, and runs nothing. A step of cuSOLVER's is an error.
  Result<Graph> capture(const Bindings &bindings) const;

  /// Copies the arguments to the device, runs, and copies the results back.
  /// Each step has finished when `afterStep` hears of it.
  Result<std::vector<Tensor>> run(std::span<const Tensor> arguments,
                                  const StepObserver &afterStep = {}) const;

  /// As `run`, by capturing a graph and replaying it.
  Result<std::vector<Tensor>>
  runAsGraph(std::span<const Tensor> arguments) const;

  /// The median time of a call in milliseconds, by CUDA events. Calls take
  /// turns among copies of their tensors, to keep those out of the L2 cache.
  /// The simulator has no time to tell.
  Result<double>
  measureMedianMs(std::span<const Tensor> arguments,
                  Submission submission = Submission::Steps) const;

private:
  struct Kernel {
    CUfunction function = nullptr;
    std::shared_ptr<const void> module;
  };

  Executable(Device device, Plan plan)
      : device(std::move(device)), plan(std::move(plan)) {}
  Status loadKernel(const Driver &driver, const KernelImage &image);
  /// Appends `step`, or else its fallback, to the Plan's steps.
  Status loadStep(Libraries &libraries, Step step);
  CUdeviceptr getAddress(BufferId id, const Bindings &bindings) const;
  Status checkBindings(const Bindings &bindings) const;
  Status enqueueStep(const Driver &driver, size_t index,
                     const Bindings &bindings, CUstream stream) const;
  /// There is one overload for each kind of `Step::action`.
  Status enqueueAction(const Driver &driver, size_t index,
                       const KernelLaunch &launch, const Bindings &bindings,
                       CUstream stream) const;
  Status enqueueAction(const Driver &driver, size_t index,
                       const LibraryCall &call, const Bindings &bindings,
                       CUstream stream) const;

  Device device;
  Plan plan;
  std::vector<Kernel> kernels;
  /// For each step; null unless it is a library call.
  std::vector<std::shared_ptr<const PreparedCall>> calls;
  std::vector<DeviceMemory> constants;
  /// For each buffer, the first step that writes it.
  std::vector<size_t> firstWriter;
};

} // namespace fusion::cuda

#endif // FUSION_RUNTIME_CUDA_EXECUTABLE_H
