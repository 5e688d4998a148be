// The limits on a model's tensors. Within them, the passes' size arithmetic cannot overflow.
#pragma once

#include "dialect/Ops.h"

namespace lamella::ir {

constexpr int64_t kMaxRank = 8;
/// For the product of a tensor's extents, where an extent of 0 counts as 1.
constexpr int64_t kMaxElements = int64_t{1} << 40;
/// For a stride, a dilation, a window's padding and a shuffle's factor.
constexpr int64_t kMaxStep = int64_t{1} << 20;
constexpr int64_t kMaxBlock = int64_t{1} << 16;
/// For an axis that is pooled or resampled: its table has 32-bit indices, and is built when compiling.
constexpr int64_t kMaxTableEntries = int64_t{1} << 28;
/// For the factors in the formula of an extent.
constexpr int64_t kMaxComplexity = 200;

using EmitError = llvm::function_ref<mlir::InFlightDiagnostic()>;

/// `what` names the tensor in the error.
mlir::LogicalResult checkShape(ArrayRef<int64_t> shape, const llvm::Twine &what, EmitError emitError);

/// As `checkShape`, and that the encoding, if any, is a layout of the tensor's rank, or formulas of its
/// shape.
mlir::LogicalResult checkTensorType(mlir::RankedTensorType type, const llvm::Twine &what,
                                    EmitError emitError);

} // namespace lamella::ir
