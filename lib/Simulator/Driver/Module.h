// A loaded PTX module: its variables in device memory, and its decoded kernels.

#ifndef FUSION_SIMULATOR_DRIVER_MODULE_H
#define FUSION_SIMULATOR_DRIVER_MODULE_H

#include "Machine/Memory.h"

namespace fusion::sim {

class Module {
public:
  explicit Module(GlobalMemory &memory) : memory(memory) {}
  Module(const Module &) = delete;
  ~Module();

  /// Decodes every kernel, so that an unknown instruction is refused here.
  [[nodiscard]] MaybeError load(std::string_view ptx, int architecture);

  std::map<std::string, Kernel, std::less<>> kernels;

private:
  MaybeError initialize(const Variable &variable);

  GlobalMemory &memory;
  ModuleSyntax syntax;
  std::map<const Variable *, uint64_t> addresses;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_DRIVER_MODULE_H
