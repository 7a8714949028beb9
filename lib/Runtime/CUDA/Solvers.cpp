#include "Solvers.h"

#include "fusion/Runtime/CUDA/LapackChoice.h"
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

const char *TypedLibrary::spell(std::string_view library,
                                std::string_view routine) {
  return names.emplace_back(spellFunction(library, type, routine)).c_str();
}
