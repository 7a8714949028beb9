// A Plan that is loaded on this machine's CPU.

#ifndef FUSION_RUNTIME_CPU_EXECUTABLE_H
#define FUSION_RUNTIME_CPU_EXECUTABLE_H

#include "fusion/Runtime/Plan.h"

#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace fusion::cpu {

class PreparedCall;
class Threads;

/// A Plan's kernels, linked into this process.
struct Code {
  /// Runs blocks `first` to `end - 1`. `parameters` are the launch's others.
  using Kernel = void (*)(const uint64_t *parameters, int64_t first,
                          int64_t end);
  std::vector<Kernel> kernels;
  /// Keeps them in memory.
  std::shared_ptr<const void> owner;
};

/// The memory of one call. Each address is aligned to its element type, and may
/// be null where the size is zero. No two may overlap, but for arguments. Large
/// results are written fastest if they are aligned to 64 bytes.
struct Bindings {
  std::span<const void *const> arguments;
  std::span<void *const> results;
  /// Holds `Plan::workspaceBytes`, and is aligned to 16 bytes.
  void *workspace = nullptr;
};

/// Called with a step's index once it has run. An error stops the call.
using StepObserver = std::function<Status(size_t)>;

/// Never changes once loaded, so many threads may call it at once.
class Executable {
public:
  static constexpr int maxThreads = 1024;

  /// Prepares the library calls. With 0 `threads`, each call takes as many as
  /// OpenMP would give its caller.
  static Result<Executable> load(Plan plan, Code code, int threads = 0);

  const Plan &getPlan() const { return plan; }
  /// The most that a call from this thread would use.
  int getThreadCount() const;

  /// Runs every step. A kernel takes up to 512 KiB of each thread's stack.
  Status execute(const Bindings &bindings,
                 const StepObserver &afterStep = {}) const;

  /// Allocates the results and the workspace, and runs. No argument is written.
  Result<std::vector<Tensor>> run(std::span<const Tensor> arguments,
                                  const StepObserver &afterStep = {}) const;

  /// The median time of a call in milliseconds. All calls use the same memory.
  Result<double> measureMedianMs(std::span<const Tensor> arguments) const;

private:
  Executable(Plan plan, Code code, std::shared_ptr<const Threads> threads)
      : plan(std::move(plan)), code(std::move(code)),
        threads(std::move(threads)) {}
  void *getAddress(BufferId id, const Bindings &bindings) const;
  Status checkBindings(const Bindings &bindings) const;
  /// There is one overload for each kind of `Step::action`.
  Status runAction(size_t index, const KernelLaunch &launch,
                   const Bindings &bindings) const;
  Status runAction(size_t index, const LibraryCall &call,
                   const Bindings &bindings) const;

  Plan plan;
  Code code;
  std::shared_ptr<const Threads> threads;
  /// For each step; null unless it is a library call.
  std::vector<std::shared_ptr<const PreparedCall>> calls;
};

/// The threads that an executable which is loaded with 0 would use.
int getDefaultThreadCount();

} // namespace fusion::cpu

#endif // FUSION_RUNTIME_CPU_EXECUTABLE_H
