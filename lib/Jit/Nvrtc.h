// NVIDIA's run-time compiler, loaded on first use.

#ifndef FUSION_LIB_JIT_NVRTC_H
#define FUSION_LIB_JIT_NVRTC_H

#include "fusion/Support/Result.h"

#include <nvrtc.h>

#include <string>
#include <vector>

namespace fusion {

struct NvrtcOutput {
  std::string ptx;
  std::string cubin;
  std::string log;
};

class Nvrtc {
public:
  /// The process's one instance.
  static const Result<Nvrtc> &get();

  /// Text that differs between any two releases.
  const std::string &getVersion() const { return version; }

  /// May be called from many threads at once.
  Result<NvrtcOutput> compile(const std::string &text,
                              const std::vector<std::string> &options) const;

private:
  Nvrtc() = default;
  static Result<Nvrtc> load();
  Status check(std::string_view call, nvrtcResult code) const;

  std::string version;
  decltype(nvrtcGetErrorString) *getErrorString = nullptr;
  decltype(nvrtcCreateProgram) *createProgram = nullptr;
  decltype(nvrtcDestroyProgram) *destroyProgram = nullptr;
  decltype(nvrtcCompileProgram) *compileProgram = nullptr;

  /// The two calls that fetch one of a program's outputs.
  struct Getter {
    std::string name;
    nvrtcResult (*getSize)(nvrtcProgram, size_t *) = nullptr;
    nvrtcResult (*getData)(nvrtcProgram, char *) = nullptr;
  };
  Status fetch(nvrtcProgram program, const Getter &getter,
               std::string &data) const;
  Getter ptx{"nvrtcGetPTX"};
  Getter cubin{"nvrtcGetCUBIN"};
  Getter log{"nvrtcGetProgramLog"};
};

} // namespace fusion

#endif // FUSION_LIB_JIT_NVRTC_H
