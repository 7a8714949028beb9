#include "Tools.h"

#include "fusion/Support/Stack.h"

#include <cstdlib>
#include <string_view>
#include <utility>

using namespace fusion;

int fusionRunTool(const char *name, int argc, char **argv) {
  int status = EXIT_FAILURE;
  for (auto [known, run] : {std::pair("fusion-opt", &runFusionOpt),
                            {"fusion-run", &runFusionRun},
                            {"fusion-translate", &runFusionTranslate}})
    if (std::string_view(name) == known)
      withStack(compileStackBytes, [&] { status = run(argc, argv); });
  return status;
}
