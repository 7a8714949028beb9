// A simulated device, with the state of its primary context.

#ifndef FUSION_SIMULATOR_DRIVER_DEVICE_H
#define FUSION_SIMULATOR_DRIVER_DEVICE_H

#include "Driver/Module.h"
#include "Machine/Launch.h"

#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace fusion::sim {

struct Architecture {
  int number, smCount, threadsPerSM, blocksPerSM, sharedKiBPerSM, memoryGiB;

  /// The driver keeps 1 KiB of each block's shared memory.
  int getOptInSharedBytes() const { return (sharedKiBPerSM - 1) * 1024; }
};

const Architecture *findArchitecture(int number);

struct Context;

/// What a stream does. It owns its parameters, so a graph can run it again.
/// Its error is a fault.
using Work = std::function<MaybeError(Context &)>;
using Graph = std::vector<Work>;

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  Graph graph;
  bool isInvalidated = false;
};

/// Work runs as soon as it is queued, unless it is being captured.
struct Stream {
  /// Whether it waits for the legacy stream, and that for it.
  bool isBlocking;
  std::optional<Capture> capture;
};

/// What the last release of a primary context destroys.
struct Context {
  explicit Context(uint64_t memoryBytes) : memory(memoryBytes) {}

  GlobalMemory memory;
  std::list<Module> modules;
  std::list<Stream> streams;
  std::list<Graph> graphs, instantiatedGraphs;
  /// The dynamic shared memory that each loaded kernel may have.
  std::map<const Kernel *, uint64_t> dynamicSharedLimits;
  Counts counters;
  /// A kernel's fault, which every later call reports.
  MaybeError fault;
};

struct Device {
  Device(const Architecture &architecture, const FusionSimOptions &options)
      : architecture(architecture), options(options) {}

  uint64_t getMemoryBytes() const {
    return static_cast<uint64_t>(architecture.memoryGiB) << 30;
  }
  std::optional<int> getAttribute(CUdevice_attribute attribute) const;

  const Architecture &architecture;
  const FusionSimOptions options;
  /// Guards the members below. A launch holds it throughout.
  std::mutex mutex;
  unsigned retainCount = 0;
  std::optional<Context> context;
};

/// Checks a launch against the hardware's limits and the kernel's own.
[[nodiscard]] MaybeError checkLaunch(const Launch &launch,
                                     uint64_t dynamicSharedLimit);

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_DRIVER_DEVICE_H
