// `mlir-opt` with Lamella's dialect and passes.
#include "passes/Passes.h"

#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

int main(int argc, char **argv) {
  mlir::registerTransformsPasses();
  lamella::passes::registerPasses();

  mlir::DialectRegistry registry;
  registry.insert<lamella::ir::LamellaDialect, mlir::func::FuncDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Lamella's passes, one by one\n", registry));
}
