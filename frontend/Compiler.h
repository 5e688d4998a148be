// From a module in the dialect to a program that runs.
#pragma once

#include "codegen/Codegen.h"
#include "lamella/Graph.h"
#include "runtime/Executable.h"

#include <mlir/IR/BuiltinOps.h>

namespace lamella {

struct CompilerOptions {
  std::string cpu; // empty for the host
  std::string algorithm = "auto";
  bool bf16 = false;
  int threads = 1;
  std::string symbolPrefix = "lamella";
  Progress progress;
};

/// Fills in the defaults. Throws `Error` for an option that is out of range.
CompilerOptions resolved(const CompileOptions &options);

/// Loads every dialect that compiling needs. Call it on a fresh context.
void loadDialects(mlir::MLIRContext &context);

/// A module that has been through every pass, with its loops generated.
struct Planned {
  mlir::ModuleOp module;
  PlanSummary summary;
  codegen::Loops main;
  Progress progress;
};

/// Runs the pipeline on `module`, in place. Failures here and below are reported as MLIR diagnostics.
mlir::FailureOr<Planned> planModule(mlir::ModuleOp module, const CompilerOptions &options);

/// `codegen::compileToObjects`, which reports to `progress`.
mlir::FailureOr<codegen::Objects> generateCode(llvm::ArrayRef<mlir::ModuleOp> parts,
                                               const Progress &progress);

/// Whether the module's weights outlive their packing. Nothing can be compiled from freed ones again.
enum class Weights : uint8_t { keep, free };

/// Compiles the loops, loads them into this process and prepares the constants.
/// The program does not refer to the module or its context.
mlir::FailureOr<Program> loadModule(const Planned &planned, int threads, Weights weights = Weights::keep);

/// Prepares the constants alone, for code that is to run elsewhere. The program has no entry.
mlir::FailureOr<Program> loadConstants(const Planned &planned, int threads);

} // namespace lamella
