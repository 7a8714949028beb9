// What libFusionSimulator exports besides the driver's and cuBLASLt's
// functions. docs/simulator.md is the manual.

#ifndef FUSION_SIMULATOR_SIMULATOR_H
#define FUSION_SIMULATOR_SIMULATOR_H

#include <cuda.h>

#include <cstddef>
#include <cstdint>

enum FusionSimBlockOrder {
  FusionSimBlockOrderForward = 0,
  FusionSimBlockOrderReverse = 1,
  FusionSimBlockOrderShuffled = 2,
};

/// How cuBLASLt's heuristic answers a problem that has an epilogue. The real
/// one may fail in any of these ways.
enum FusionSimEpilogues {
  FusionSimEpiloguesRun = 0,
  /// CUBLAS_STATUS_NOT_SUPPORTED.
  FusionSimEpiloguesRefuse = 1,
  /// Success, with no algorithms.
  FusionSimEpiloguesFindNothing = 2,
  /// CUBLAS_STATUS_INVALID_VALUE.
  FusionSimEpiloguesInvalid = 3,
};

/// What becomes of cuSOLVER's batched Jacobi iterations.
enum FusionSimJacobi {
  FusionSimJacobiConverge = 0,
  /// Matrices 0, 2, 4 and so on of each call do not converge. Their `info` says
  /// so, and their results are garbage.
  FusionSimJacobiFail = 1,
};

struct FusionSimOptions {
  /// 80, 86, 89, 90, 100, 103, 120 or 121.
  int architecture;
  /// 0 selects the architecture's own count.
  int smCount;
  /// A FusionSimBlockOrder.
  int blockOrder;
  /// May be null. Called on the launching thread.
  void (*progress)(void *user, uint64_t blocksDone, uint64_t blocks);
  void *progressUser;
  /// A FusionSimEpilogues.
  int epilogues;
  /// A FusionSimJacobi.
  int jacobi;
};

struct FusionSimCounters {
  uint64_t threadInstructions;
  uint64_t warpInstructions;
  uint64_t globalLoadSectors;
  uint64_t globalStoreSectors;
  uint64_t sharedAccesses;
  uint64_t bankConflicts;
};

struct FusionSimSectors {
  uint64_t loaded;
  uint64_t stored;
};

extern "C" {

/// Adds a device that is independent of all others.
CUresult fusionSimCreateDevice(const FusionSimOptions *options,
                               CUdevice *device);

/// Frees a device whose context is released. A later one may get its ordinal.
CUresult fusionSimDestroyDevice(CUdevice device);

/// Gives the counters of the last launch in the current context.
CUresult fusionSimGetCounters(FusionSimCounters *counters);

/// Gives the last launch's global sectors for one of its arguments. An access
/// counts for the nearest argument that points at or before it, and for the
/// first of several that are equal.
CUresult fusionSimGetSectors(unsigned argument, FusionSimSectors *sectors);

/// Describes this thread's last failure. The text lasts until its next one.
const char *fusionSimGetLastError(void);

/// Forgets that a range was written, so that reusing a workspace does not hide
/// a read of unwritten memory.
CUresult fusionSimMarkUnwritten(CUdeviceptr address, size_t size);
}

#endif // FUSION_SIMULATOR_SIMULATOR_H
