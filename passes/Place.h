#pragma once

#include "dialect/Kernel.h"

namespace lamella::passes {

/// For each kernel, the bytes of the workspace's tensors that are live while it runs.
std::vector<int64_t> liveBytes(mlir::func::FuncOp function);

} // namespace lamella::passes
