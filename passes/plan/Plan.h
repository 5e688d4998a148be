#pragma once

#include "passes/Passes.h"
#include "passes/plan/Search.h"

namespace lamella::passes {

/// Plans every kernel of `function` that has no plan yet.
mlir::LogicalResult plan(mlir::func::FuncOp function, const PlanOptions &options);

/// The axis along which a planned kernel computes the vectors of `op`.
int64_t lanesOf(mlir::Operation *op);

// The steps of `plan`, in order.

/// Joins a kernel to its only reader where the cost model prefers strips to a trip through memory.
void joinKernels(mlir::func::FuncOp function, Search &search);

/// Whether the planner is free to choose a tensor's layout.
bool hasOpenLayout(mlir::Value tensor);

/// Makes each such tensor row-major or blocked, at the least cost over the whole graph.
void chooseLayouts(mlir::func::FuncOp function, Search &search);

/// Joins the last axes of a row-major kernel that needs no neighbours, where that fills its lanes better.
void mergeShortAxes(mlir::func::FuncOp function, Search &search);

/// Sets the kernel's lanes, and inserts a reorder wherever a tensor's layout runs across them.
void insertReorders(ir::KernelOp kernel, int64_t lanes);

/// The reason for a choice, for people.
std::string describeChoice(const KernelCost &model, const Choice &choice,
                           llvm::ArrayRef<Choice> alternatives);

} // namespace lamella::passes
