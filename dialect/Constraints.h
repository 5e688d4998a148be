// The checks that the ops' `inferShape` methods share. Each reports in the words of the model's author.
#pragma once

#include "dialect/Limits.h"
#include "dialect/Requirements.h"

namespace lamella::ir {

using mlir::FailureOr;
using mlir::LogicalResult;

/// Holds any sum of products of two extents or steps.
using WideInt = __int128;

/// An extent that is too large stays so, and `checkShape` then refuses it.
inline int64_t saturated(WideInt extent) {
  return static_cast<int64_t>(std::clamp<WideInt>(extent, -INT64_MAX, INT64_MAX));
}

template <typename... Args>
mlir::InFlightDiagnostic refuse(Operation *op, const char *format, Args &&...args) {
  return op->emitError(llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// "[1, 8, 6]"
std::string listed(ArrayRef<int64_t> numbers);

/// "weight 'up.weight'", or "the weight" if the model gives the tensor no name.
std::string describe(StringRef role, Value tensor);

/// The message for an axis that is out of range.
std::string noSuchAxis(Value input, int64_t axis);

LogicalResult expectMinRank(Operation *op, StringRef role, Value tensor, int64_t rank);
/// An absent tensor passes.
LogicalResult expectShape(Requirements &needs, StringRef role, Value tensor, const Extents &shape);
/// That the tensor repeats to exactly `shape`. An absent tensor passes.
LogicalResult expectBroadcastsTo(Requirements &needs, StringRef role, Value tensor, const Extents &shape);
LogicalResult expectFixed(Operation *op, StringRef role, Value tensor);
LogicalResult expectInRange(Operation *op, StringRef key, int64_t value, int64_t low, int64_t high);
LogicalResult expectPerAxis(Operation *op, StringRef key, ArrayRef<int64_t> values, size_t axes, int64_t low,
                            int64_t high);
/// The range is for those that are fixed.
LogicalResult expectExtents(Operation *op, StringRef key, const Extents &values, size_t axes, int64_t low,
                            int64_t high);
/// That each is an axis of `input`, and none is given twice.
LogicalResult expectAxes(Operation *op, Value input, ArrayRef<int64_t> axes);

/// Of two extents that are required to be equal, the one that a result takes.
inline Extent simpler(const Extent &a, const Extent &b) { return b.complexity() < a.complexity() ? b : a; }

/// Whether two extents are equal at some size, as far as their formulas tell.
inline bool mayBeEqual(const Extent &a, const Extent &b) { return a == b || !(a - b).isFixed(); }

/// NumPy's rule, in which only a fixed 1 repeats. `agree` judges any other two extents that meet.
std::optional<Extents>
broadcastShapes(const Extents &a, const Extents &b,
                llvm::function_ref<bool(const Extent &, const Extent &)> agree = mayBeEqual);
/// The same, where those that meet are required to be equal.
FailureOr<Extents> broadcastShapes(Requirements &needs, const Extents &a, const Extents &b,
                                   Requirements::Explain explain);

} // namespace lamella::ir
