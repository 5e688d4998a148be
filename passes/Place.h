#pragma once

#include "dialect/Kernel.h"

namespace lamella::passes {

/// The most bytes of workspace that a function needs at any one time, which no placement can go below.
int64_t liveBytes(mlir::func::FuncOp function);

} // namespace lamella::passes
