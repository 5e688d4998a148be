// The functions that run a kernel's tasks. Each is an `abi::TaskBody`.
#pragma once

#include "dialect/Kernel.h"

#include <mlir/IR/BuiltinOps.h>

namespace lamella::codegen {

/// Where one of a kernel's buffers lives. A step's table then says which it is: a position, or an offset.
enum class Home : uint8_t { Caller, Constant, Blob, Workspace };

/// The fields of the closure that a task gets, all pointers. The last two are set where the function has open
/// dimensions, and each offset in a step's table is then the number of one of its `WorkspaceEdges`.
enum ClosureField : uint8_t { kBuffers, kConstants, kWorkspace, kStepTable, kSizes, kEdges, kClosureFields };

/// A step's table of i64 starts with these, and goes on with an entry for each operand, each result and the
/// partial sums.
enum StepField : uint8_t { kScratchOffset, kScratchStride, kFirstBuffer };

/// The number of tasks in each step of a kernel: its tiles, and then the groups of its moments, if it has
/// any.
Extents stepsOf(ir::KernelOp kernel);

/// Adds a function `name` for one step to `module`, and returns the bytes of scratch that a worker needs.
/// `homes` covers the operands and then the results.
int64_t emitStep(mlir::ModuleOp module, llvm::StringRef name, ir::KernelOp kernel, size_t step,
                 llvm::ArrayRef<Home> homes);

} // namespace lamella::codegen
