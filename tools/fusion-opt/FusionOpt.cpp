#include "fusion/Compiler/Pipeline.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  fusion::registerDialects(registry);
  mlir::func::registerInlinerExtension(registry);
  fusion::registerPasses();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs Fusion's passes\n", registry));
}
