#include "Solvers.h"

#include "fusion/Simulator/Simulator.h"

using namespace fusion;
using namespace fusion::cuda;

Error TypedLibrary::describeFailure(std::string_view call, int code) const {
  Error error = makeError("{} failed with status {}", call, code);
  decltype(::fusionSimGetLastError) *getDetail = nullptr;
  if (file.bind("fusionSimGetLastError", getDetail))
    error.message += fmt::format(": {}", getDetail());
  return error;
}
