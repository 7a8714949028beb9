// Lets a stock mlir-opt load the dialect and the passes.

#include "fusion/Compiler/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

// This brings the passes too, so that one flag is enough.
extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Fusion", FUSION_VERSION,
          [](mlir::DialectRegistry *registry) {
            fusion::registerDialects(*registry);
            fusion::registerPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Fusion", FUSION_VERSION,
          fusion::registerPasses};
}
