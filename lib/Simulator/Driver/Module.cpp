#include "Driver/Module.h"

#include "Instructions/ControlFlow.h"
#include "PTX/Parser.h"

#include <cstring>

namespace fusion::sim {

Module::~Module() {
  for (auto [variable, address] : addresses)
    memory.release(*memory.findNear(address));
}

static bool canRun(const ModuleSyntax &syntax, int architecture) {
  if (syntax.targetSuffix == 'a')
    return syntax.target == architecture;
  if (syntax.targetSuffix == 'f' && syntax.target / 10 != architecture / 10)
    return false;
  return syntax.target <= architecture;
}

MaybeError Module::initialize(const Variable &variable) {
  // Whatever the initializer leaves out is zero, as fresh storage is.
  std::span<std::byte> bytes;
  if (MaybeError error =
          memory.write(addresses[&variable], variable.size, bytes))
    return error;
  for (const Operand &element : variable.initializer) {
    std::optional<uint64_t> bits = getLiteralBits(element, variable.type);
    auto named = syntax.variables.find(element.name);
    if (named != syntax.variables.end() && variable.type.isWide() &&
        addresses.contains(&named->second))
      bits = addresses[&named->second] + element.value;
    if (!bits)
      return makeError(CUDA_ERROR_INVALID_PTX,
                       "PTX line {}: an initial value does not suit '{}'",
                       variable.line, variable.name);
    std::memcpy(bytes.data(), &*bits, variable.type.bits / 8);
    bytes = bytes.subspan(variable.type.bits / 8);
  }
  return std::nullopt;
}

MaybeError Module::load(std::string_view ptx, int architecture) {
  if (MaybeError error = parseModule(ptx, syntax))
    return error;
  if (!canRun(syntax, architecture))
    return makeError(CUDA_ERROR_INVALID_PTX,
                     "PTX for sm_{}{} cannot run on sm_{}", syntax.target,
                     std::string(syntax.targetSuffix != 0, syntax.targetSuffix),
                     architecture);

  for (const auto &[name, variable] : syntax.variables) {
    if (variable.space == Space::Shared)
      continue;
    Region *region = memory.allocate(variable.size, variable.space, name);
    if (!region)
      return makeError(CUDA_ERROR_OUT_OF_MEMORY, "no memory for variable '{}'",
                       name);
    addresses[&variable] = region->base;
  }
  for (auto [variable, address] : addresses)
    if (MaybeError error = initialize(*variable))
      return error;

  for (const auto &[name, function] : syntax.functions)
    if (function.isKernel)
      if (MaybeError error =
              decodeKernel(syntax, function, addresses, kernels[name]))
        return error;
  return std::nullopt;
}

} // namespace fusion::sim
