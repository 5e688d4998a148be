// From a module in the dialect to a program that runs.
#pragma once

#include "dialect/Ops.h"
#include "runtime/Executable.h"

#include <mlir/IR/BuiltinOps.h>

namespace lamella {

/// What the plan says of one kernel of `@main`.
struct KernelSummary {
  std::vector<std::string> nodes;
  std::string layout, dtype;
  std::string algorithm; // "direct", "winograd F(4x4, 3x3)", "stencil", "reduction", ...
  std::string reason;
  std::vector<int64_t> shape, tile;
  int64_t tasks = 0;
  int64_t reorders = 0; // that ride in its loads and stores
  int64_t steps = 0;    // calls to `parallelFor`
  double flops = 0;     // of the direct algorithm
  double bytes = 0;     // read and written, each once
  /// The earlier kernels whose results it reads.
  std::vector<int64_t> producers;
};

struct PlanSummary {
  std::string cpu;
  std::vector<KernelSummary> kernels;
  int64_t sharedBytes = 0, scratchBytes = 0, constantBytes = 0;
  /// The most that is ever live at once: a lower bound on `sharedBytes`.
  int64_t liveBytes = 0;
};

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
