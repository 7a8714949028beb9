#include "Driver.h"

using namespace fusion;
using namespace fusion::cuda;

Driver::Driver(SharedLibrary library) : library(std::move(library)) {
  // Only the simulator has this symbol.
  (void)this->library.bind("fusionSimGetLastError", getSimulatorError);
}

Result<std::unique_ptr<Driver>> Driver::open(const std::string &path) {
  Result<SharedLibrary> library = SharedLibrary::open({path});
  FUSION_TRY(library);
  auto driver = std::make_unique<Driver>(std::move(*library));
  FUSION_TRY(driver->cuInit(0));
  FUSION_TRY(driver->cuDriverGetVersion(&driver->version));
  return driver;
}

Error Driver::describeFailure(std::string_view call, CUresult code) const {
  const char *text = nullptr;
  std::string detail;
  if (isSimulator())
    detail = getSimulatorError();
  else if (cuGetErrorString.tryCall(code, &text) == CUDA_SUCCESS)
    detail = text;
  std::string name = cuGetErrorName.tryCall(code, &text) == CUDA_SUCCESS
                         ? text
                         : fmt::format("code {}", static_cast<int>(code));
  return makeError("{} failed with {}{}{}", call.substr(0, call.find("_v")),
                   name, detail.empty() ? "" : ": ", detail);
}

Context::~Context() {
  if (isRetained)
    driver->cuDevicePrimaryCtxRelease.tryCall(device);
  if (ownsDevice)
    driver->fusionSimDestroyDevice.tryCall(device);
}
