// A failure as the driver API reports it, with its description.

#ifndef FUSION_SIMULATOR_ERROR_H
#define FUSION_SIMULATOR_ERROR_H

#include <cuda.h>
#include <fmt/core.h>

#include <optional>
#include <string>
#include <utility>

namespace fusion::sim {

struct Error {
  CUresult code;
  std::string message;
};

/// Empty on success.
using MaybeError = std::optional<Error>;

template <typename... Args>
Error makeError(CUresult code, fmt::format_string<Args...> format,
                Args &&...args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_ERROR_H
