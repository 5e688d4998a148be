#pragma once

#include "codegen/Codegen.h"
#include "lamella/Plan.h"

namespace lamella {

/// Reads the plan off a function that has been through every pass.
PlanSummary summarise(mlir::func::FuncOp function, const codegen::Function &code, int64_t threads);

} // namespace lamella
