// Parses a PTX module, initializes its variables and decodes its kernels.

#include "Fuzzer.h"

#include "Driver/Module.h"

#include <cassert>

using namespace fusion::sim;

static void fuzz(std::string_view input) {
  // A real device has room for variables that would exhaust the host.
  GlobalMemory memory(/*capacity=*/1 << 20);
  Module module(memory);
  if (MaybeError error = module.load(input, /*architecture=*/120)) {
    assert(error->code == CUDA_ERROR_OUT_OF_MEMORY ||
           error->message.starts_with("PTX "));
    return;
  }

  // Running a kernel takes these on trust.
  for (const auto &[name, kernel] : module.kernels) {
    for (const Step &step : kernel.steps) {
      assert(!step.hasTarget() || step.immediate < kernel.steps.size());
      for (unsigned index = 0; index < step.rowCount; ++index)
        assert(step.rows[index] < kernel.rowCount);
    }
  }
}
