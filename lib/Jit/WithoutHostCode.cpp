// Takes the place of HostCompiler.cpp and HostCode.cpp in the GPU pack's tools.

#include "HostCompiler.h"
#include "fusion/Jit/HostCode.h"

using namespace fusion;

static Error refuse() { return {"this build has no code generator for CPUs"}; }

std::string fusion::getHostCompilerVersion() { return "none"; }

Result<std::string> fusion::compileToObject(const std::string &,
                                            const std::string &,
                                            const HostProcessor &) {
  return refuse();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): as it is declared.
Result<cpu::Executable> fusion::loadOnCpu(Plan, int) { return refuse(); }
