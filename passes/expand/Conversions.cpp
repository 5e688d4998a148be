// Fusion may skip the rounding of any result but a cast's. So each rounding that matters becomes a cast.
#include "dialect/Dot.h"
#include "passes/expand/Rules.h"

namespace lamella::passes::expand {
namespace {

/// A scale or a zero point, shaped to broadcast against the op's input. Null if it is absent or `neutral`.
template <typename Op> Value parameterOf(Rewriter &rewriter, Op op, Value parameter, double neutral) {
  return !parameter || splatValue(parameter) == neutral
             ? nullptr
             : rewriter.alongAxis(parameter, op.getAxis(), rankOf(op));
}

/// Whether the op's exact result is always a value of its dtype.
bool needsNoRounding(Operation *op) {
  static constexpr StringRef kPredicates[] = {"equal", "less", "less_equal", "and", "or", "xor", "not"};
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<ConcatOp, SliceOp, TransposeOp, BroadcastOp>([](Operation *moves) { return keepsDtype(moves); })
      .Case([](PadOp pad) { return keepsDtype(pad) && pad.getValue() == 0; })
      .Case([](TapsOp taps) {
        return keepsDtype(taps) && !taps.isWeighted() &&
               (taps.getCombiner() == Combiner::max || taps.tapCount() == 1);
      })
      .Case([](ReduceOp reduce) {
        return reduce.getCombiner() == Combiner::argmax && dtypeOf(reduce).isInteger(64);
      })
      .Case([](MapOp map) {
        return llvm::is_contained(kPredicates, map.getFunction()) ||
               (map.getFunction() == "identity" && keepsDtype(map));
      })
      .Case([](ConvOp conv) { return IntegerProduct::of(conv) && dtypeOf(conv).isSignedInteger(32); })
      .Case<ConstantOp, CastOp, ReorderOp, MomentsOp>([](auto) { return true; })
      .Default(false);
}

} // namespace

// An integer is rounded before the zero point is added, which decides where ties go.
Value expandQuantize(Rewriter &rewriter, QuantizeOp quantize) {
  Value steps = quantize.getInput();
  if (Value scale = parameterOf(rewriter, quantize, quantize.getScale(), 1))
    steps = rewriter.map("div", {steps, scale});
  if (Value zeroPoint = parameterOf(rewriter, quantize, quantize.getZeroPoint(), 0))
    steps = rewriter.map("add", {isFloat(quantize) ? steps : rewriter.map("round", steps), zeroPoint});
  return rewriter.create<CastOp>(dtypeOf(quantize), steps);
}

Value expandDequantize(Rewriter &rewriter, DequantizeOp dequantize) {
  Value steps = dequantize.getInput();
  if (Value zeroPoint = parameterOf(rewriter, dequantize, dequantize.getZeroPoint(), 0))
    steps = rewriter.map("sub", {steps, zeroPoint});
  return rewriter.map(
      "mul", {steps, rewriter.alongAxis(dequantize.getScale(), dequantize.getAxis(), rankOf(dequantize))});
}

// An op with an integer result computes in f32, and the driver adds the cast. A reshape only renames memory,
// so it cannot convert at all.
Value separateConversion(Rewriter &rewriter, Operation *op) {
  Value result = op->getResult(0);
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return keepsDtype(op) ? nullptr
                          : rewriter.reshape(rewriter.create<CastOp>(dtypeOf(result), reshape.getInput()),
                                             extentsOf(result));
  if (isFloat(result) || needsNoRounding(op))
    return nullptr;
  return rewriter.clone(op, op->getOperands(), [&](Operation *copy) {
    copy->getResult(0).setType(mlir::RankedTensorType::get({}, rewriter.f32()));
  });
}

} // namespace lamella::passes::expand
