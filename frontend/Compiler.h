// From a module in the dialect to a program that runs.
#pragma once

#include "dialect/Ops.h"
#include "frontend/include/lamella/Plan.h"
#include "runtime/Executable.h"

#include <mlir/IR/BuiltinOps.h>

namespace lamella {

struct CompilerOptions {
  std::string cpu; // empty for the host
  std::string algorithm = "auto";
  int threads = 1;
};

/// Loads every dialect that compiling needs. Call it on a fresh context.
void loadDialects(mlir::MLIRContext &context);

/// Runs the pipeline on `module`, in place. Failures here and below are reported as MLIR diagnostics.
mlir::FailureOr<PlanSummary> planModule(mlir::ModuleOp module, const CompilerOptions &options);

/// Generates code for a planned module, loads it into this process and prepares its constants.
/// The program does not refer to the module or its context.
mlir::FailureOr<Program> loadModule(mlir::ModuleOp module, int threads);

} // namespace lamella
