// What the ops inside a kernel are, to the passes that group them and the generators that emit them.
#pragma once

#include "dialect/Ops.h"

namespace lamella::ir {

constexpr llvm::StringLiteral kMainName = "main", kPrepareName = "prepare";

constexpr int64_t kNoAxis = -1, kChannelAxis = 1;
constexpr int64_t kLineBytes = 64; // of every cache

/// A map, a cast, a size, or a reorder that leaves the lanes alone: it rides in another op's registers.
bool isElementwise(Operation *op);

/// About how many an elementwise op takes for each vector. 0 for any other op.
int64_t instructionsOf(Operation *op);

/// A slice, transpose or broadcast: it only changes where its input is read.
bool isView(Operation *op);

/// An op that fills a box of its result with loops of its own.
bool isStage(Operation *op);

/// The stages whose results `tensor` is an elementwise function of: itself, if a stage gives it. With none,
/// any one vector of `tensor` can be computed straight from the kernel's inputs.
SmallVector<Value> stagesUnder(Value tensor);

/// The value as the kernel's caller knows it, if it is an argument of a kernel's body.
Value outside(Value tensor);

/// Equal for two kernels exactly when they differ at most in their buffers and names.
std::string structuralKey(KernelOp kernel);

/// The number of tiles along each axis of a planned kernel.
Extents tileGrid(KernelOp kernel);

/// On a kernel's moments: the spatial extents of the cells that they are first taken over. Tiles hold whole
/// cells, so the result does not depend on the tile.
constexpr llvm::StringLiteral kCellAttr = "lamella.cell";
ArrayRef<int64_t> cellOf(KernelOp kernel);
/// The number of cells along each spatial axis.
Extents cellGrid(KernelOp kernel);

/// The bytes of the sums that each cell leaves for a planned kernel's moments.
Extent partialSumBytes(KernelOp kernel);

/// The axis along which neighbours in a tensor's layout are neighbours in memory. A single value has none.
int64_t contiguousAxis(mlir::Type tensor);

/// Whether each task prefetches the next one's data while it multiplies. That pays only where the tensors are
/// far larger than L2, and costs a twentieth elsewhere.
bool looksAhead(KernelOp kernel, TargetAttr target);

/// How much of the next task's data a task may prefetch. More would push out of L2 what it is using itself.
inline int64_t lookaheadBytes(TargetAttr target) { return target.getL2() / 3; }

/// Whether the kernel stores its result past the caches.
bool streamsResult(KernelOp kernel, TargetAttr target);

/// Whether the kernel does no arithmetic on 32-bit integers, but only moves them or takes them from an
/// integer conv. They then travel as the bits of floats, since f32 holds only 24.
bool carriesIntegersAsBits(KernelOp kernel);

/// A reshape, or a transpose that its layouts undo. It stands outside kernels.
bool movesNothing(Operation *op);

/// The tensor whose memory this one shares.
Value storageOf(Value tensor);

/// After fusion, whether a tensor is an input of the model or a kernel's result, and so no constant.
bool changesBetweenCalls(Value tensor);

inline int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t roundUp(int64_t a, int64_t b) { return ceilDiv(a, b) * b; }
inline int64_t product(ArrayRef<int64_t> factors) { return llvm::product_of(factors); }

} // namespace lamella::ir
