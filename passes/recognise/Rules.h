// The rules of the `recognise` pass, and the few matchers that they share.
#pragma once

#include "passes/rewrite/Rewriter.h"

namespace lamella::passes::recognise {

using namespace ir;
using rewrite::isFloat;

/// A rule looks at the ops that end in `root`. If they spell out one op, it builds that op and returns its
/// result. Otherwise it builds nothing, and returns null.
using Rule = Value (*)(mlir::OpBuilder &builder, Operation *root);

Value gatedActivation(mlir::OpBuilder &builder, Operation *root);
Value hardsigmoid(mlir::OpBuilder &builder, Operation *root);

Value reshapedGroupNorm(mlir::OpBuilder &builder, Operation *root);
Value spelledLayerNorm(mlir::OpBuilder &builder, Operation *root);
Value transposedLayerNorm(mlir::OpBuilder &builder, Operation *root);
Value affineAfterNorm(mlir::OpBuilder &builder, Operation *root);

/// The operands of `value` if it is a float result of `function`, and none otherwise.
inline SmallVector<Value, 3> operandsOf(Value value, StringRef function) {
  auto map = value.getDefiningOp<MapOp>();
  if (!map || map.getFunction() != function || !isFloat(value))
    return {};
  return map.getInputs();
}

/// `x`, if `value` is `function(x)`.
inline Value argumentOf(Value value, StringRef function) {
  auto operands = operandsOf(value, function);
  return operands.size() == 1 ? operands[0] : nullptr;
}

/// A tensor and a number that a commutative function combines.
struct WithNumber {
  Value tensor;
  double number = 0;
  explicit operator bool() const { return tensor != nullptr; }
};

inline WithNumber withNumber(Value value, StringRef function) {
  auto operands = operandsOf(value, function);
  for (size_t side = 0; side < operands.size(); ++side)
    if (auto number = splatValue(operands[1 - side]))
      return {operands[side], *number};
  return {};
}

} // namespace lamella::passes::recognise
