// The tools are a part of libFusion.so, so that they and the libraries share
// one copy of LLVM. Each program is only a call of `fusionRunTool`.

#ifndef FUSION_TOOLS_TOOLS_H
#define FUSION_TOOLS_TOOLS_H

#include <string>

/// Runs the tool `name` as a process's `main`. It is no part of the C API.
extern "C" int fusionRunTool(const char *name, int argc, char **argv);

namespace fusion {

int runFusionOpt(int argc, char **argv);
int runFusionRun(int argc, char **argv);
int runFusionTranslate(int argc, char **argv);

/// The file that a program's path stands for, which no output may replace.
inline std::string getProgramFile(const std::string &path) {
  return path == "-" ? "/dev/stdin" : path;
}

} // namespace fusion

#endif // FUSION_TOOLS_TOOLS_H
