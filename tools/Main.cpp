#include "Tools.h"

int main(int argc, char **argv) {
  return fusionRunTool(FUSION_TOOL_NAME, argc, argv);
}
