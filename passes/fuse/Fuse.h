#pragma once

#include "dialect/Kernel.h"

#include <llvm/ADT/DenseSet.h>

namespace lamella::passes {

/// Moves every op of `function` into a kernel, except reshapes, constants and, outside `@prepare`, the ops
/// that depend on constants alone.
mlir::LogicalResult fuse(mlir::func::FuncOp function);

/// The ops outside kernels that depend on constants alone.
llvm::DenseSet<mlir::Operation *> constantOps(mlir::func::FuncOp function);

/// A kernel, before `builder`'s insertion point, that computes `results` through copies of `ops`, which are
/// in order. The body of a kernel among them is copied in its place.
ir::KernelOp buildKernel(mlir::OpBuilder &builder, llvm::ArrayRef<mlir::Operation *> ops,
                         mlir::ValueRange results);

/// Slices off the taps and the inputs that a conv never uses, so that its window holds neither.
void trimConv(ir::ConvOp conv);

/// Makes a concat of very many parts a tree of concats, which can go to separate kernels.
void splitWideConcat(ir::ConcatOp concat);

/// Removes empty tensors, and gives a copy to each result and reshape that could not do without one.
void prepareBoundaries(mlir::func::FuncOp function);

/// Where a result would overwrite an input that is still needed, it waits in the workspace until the end.
void protectOverwrittenInputs(mlir::func::FuncOp function);

} // namespace lamella::passes
