// The rules of the `differentiate` pass. Each has its derivation where it is defined.
#pragma once

#include "passes/rewrite/TapTable.h"

namespace lamella::passes::differentiate {

using namespace rewrite;

/// Asks for one operand's share of the gradient of an op's result. Neither tensor is empty.
struct Request {
  Rewriter &rewriter;
  /// The gradient of each result. With two results, one of them may be null.
  ArrayRef<Value> gradients;
  unsigned operand;
  /// Whether some requested gradient depends on that of a tensor.
  llvm::function_ref<bool(Value)> isActive;

  Value dy() const { return gradients.front(); }
};

// Each gives a tensor of the operand's shape, in any dtype, or null for zero.

Value gradientOf(ConvOp conv, const Request &request);
Value gradientOf(DeconvOp deconv, const Request &request);
Value gradientOf(WeightGradientOp op, const Request &request);

Value gradientOf(MapOp map, const Request &request);
Value gradientOf(ReduceOp reduce, const Request &request);
Value gradientOf(SoftmaxOp softmax, const Request &request);
Value gradientOf(MomentsOp moments, const Request &request);

Value gradientOf(TapsOp taps, const Request &request);
Value gradientOf(SliceOp slice, const Request &request);
Value gradientOf(ConcatOp concat, const Request &request);
Value gradientOf(PadOp pad, const Request &request);

/// Undoes a broadcast from `shape`, by summing.
Value sumTo(Rewriter &rewriter, Value tensor, const Extents &shape);

/// A copy of `op` in terms of ops that have a rule above, or null if it has one itself.
Value spellOut(Rewriter &rewriter, Operation *op);

} // namespace lamella::passes::differentiate
