// Powers and divisions by a number, as cheaper functions.
#include "passes/simplify/Rules.h"

#include <cmath>

namespace lamella::passes::simplify {
namespace {

std::optional<double> rightNumber(MapOp map, StringRef function) {
  if (map.getFunction() != function || isBroadcast(map.getOperand(0), map))
    return std::nullopt;
  return splatValue(map.getOperand(1));
}

/// Whether the last bit of an operand can change the result by a whole step.
bool jumps(Operation *op) {
  // The sign of a negative number's power depends on whether the exponent is whole.
  static constexpr StringRef kSteps[] = {"round", "floor", "ceil",       "trunc", "sign",
                                         "equal", "less",  "less_equal", "pow"};
  auto map = dyn_cast<MapOp>(op);
  return isa<QuantizeOp, CastOp>(op) || !isFloat(op->getResult(0)) ||
         (map && llvm::is_contained(kSteps, map.getFunction()));
}

/// Whether `value` may reach a jump before a sum has blurred its last bit. A long search answers yes.
bool feedsJump(Value value) {
  constexpr int kSearchLimit = 64;
  int searched = 0;
  for (SmallVector<Value> pending{value}; !pending.empty();)
    for (Operation *user : pending.pop_back_val().getUsers()) {
      if (isa<mlir::func::ReturnOp>(user))
        continue;
      if (!isa<ShapeInference>(user) || jumps(user) || ++searched > kSearchLimit)
        return true;
      if (!isa<ConvOp, DeconvOp, LinearOp, MatmulOp, SoftmaxOp, LayerNormOp, GroupNormOp, MomentsOp>(user))
        pending.push_back(user->getResult(0));
    }
  return false;
}

} // namespace

// The square root differs from C's `pow` at −0 and at minus infinity, as it does in PyTorch.
Value cheapenPower(Rewriter &rewriter, MapOp map) {
  std::optional<double> exponent = rightNumber(map, "pow");
  Value x = map.getOperand(0);
  if (exponent == 1)
    return x;
  if (exponent == 2)
    return rewriter.map("square", x);
  if (exponent == 3)
    return rewriter.map("mul", {rewriter.map("square", x), x});
  if (exponent == 0.5)
    return rewriter.map("sqrt", x);
  if (exponent == -1)
    return rewriter.map("reciprocal", x);
  return nullptr;
}

// x·(1/c) is x/c exactly when c is a power of two, and otherwise within two ulps. That is far inside the
// promise, unless it tips a rounding: 41·(1/41) is below 1 in f32.
Value cheapenDivision(Rewriter &rewriter, MapOp map) {
  std::optional<double> divisor = rightNumber(map, "div");
  if (!divisor || !std::isnormal(float(*divisor)) || !std::isnormal(float(1 / *divisor)))
    return nullptr;
  int exponent = 0;
  bool isExact = std::abs(std::frexp(*divisor, &exponent)) == 0.5;
  if (!isExact && (!isFloat(map) || feedsJump(map)))
    return nullptr;
  return rewriter.map("mul", {map.getOperand(0), rewriter.number(1 / *divisor)});
}

} // namespace lamella::passes::simplify
