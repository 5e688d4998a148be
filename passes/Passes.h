#pragma once

#include "dialect/Ops.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

namespace lamella::passes {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"

/// Every pass in order: from a model as imported to kernels that are ready for code generation.
void buildPipeline(mlir::OpPassManager &manager, const PlanOptions &options);

/// Makes each pass, and `--lamella-pipeline`, known to the command line.
void registerPasses();

} // namespace lamella::passes
