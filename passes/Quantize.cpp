// A quantized model spells each integer layer as a float one between `dequantize` and `quantize`. With scales
// s and zero points z,
//
//   conv(sx·(x − zx), sw·(w − zw)) + b  =  (sx·sw)·conv(x − zx, w − zw) + b
//
// whenever the scales are the same for all the terms of a sum. The conv on the right multiplies whole
// numbers, and the rest is its epilogue.
#include "dialect/Dot.h"
#include "dialect/Kernel.h"
#include "passes/Passes.h"
#include "passes/rewrite/Rewriter.h"

namespace lamella::passes {

#define GEN_PASS_DEF_QUANTIZE
#include "passes/Passes.h.inc"

namespace {

using namespace rewrite;

struct Interval {
  int64_t lowest, highest;
};

Interval rangeOf(mlir::Type bytes) {
  return bytes.isUnsignedInteger() ? Interval{0, UINT8_MAX} : Interval{INT8_MIN, INT8_MAX};
}

/// What a tensor of bytes may hold. An absent one holds zero.
Interval valuesOf(Value bytes) {
  if (!bytes)
    return {0, 0};
  const bool isUnsigned = dtypeOf(bytes).isUnsignedInteger();
  auto stored = storageOf(bytes).getDefiningOp<ConstantOp>();
  if (!stored || countOf(bytes) == 0)
    return rangeOf(dtypeOf(bytes));
  Interval found{UINT8_MAX, INT8_MIN};
  for (char byte : rawData(stored)) {
    const int64_t value = isUnsigned ? int64_t(uint8_t(byte)) : int64_t(int8_t(byte));
    found = {std::min(found.lowest, value), std::max(found.highest, value)};
  }
  return found;
}

DequantizeOp dequantizedBytes(Value tensor) {
  auto op = tensor.getDefiningOp<DequantizeOp>();
  const bool isOfBytes = op && isFloat(op) && dtypeOf(op.getInput()).isInteger(8) &&
                         (!op.getZeroPoint() || dtypeOf(op.getZeroPoint()) == dtypeOf(op.getInput()));
  return isOfBytes ? op : nullptr;
}

/// The scale and the zero point, if they are stored and common to the whole tensor.
template <typename Op> std::optional<std::pair<double, double>> commonParameters(Op op) {
  const std::optional<double> scale = splatValue(storageOf(op.getScale()));
  const std::optional<double> zero = op.getZeroPoint() ? splatValue(storageOf(op.getZeroPoint())) : 0;
  if (!scale || !zero || !std::isnormal(float(*scale)) || *scale < 0)
    return std::nullopt;
  return std::pair{*scale, *zero};
}

/// Whether each value of the result is one of the input's, chosen by its place or by being the largest.
bool onlySelects(Operation *op) {
  if (auto resample = dyn_cast<ResampleOp>(op))
    return resample.getMode() == ResampleMode::nearest;
  // A window that lies wholly in the padding gives minus infinity, which no byte stands for.
  if (auto pool = dyn_cast<PoolOp>(op))
    return pool.getCombiner() == Combiner::max && allEqual(pool.getDilation(), 1) &&
           llvm::all_of(llvm::zip(pool.getKernel(), pool.getBefore(), pool.getAfter()), [](auto axis) {
             return std::get<0>(axis) > std::max(std::get<1>(axis), std::get<2>(axis));
           });
  return isa<ReshapeOp, TransposeOp, SliceOp, GatherOp, PixelShuffleOp>(op);
}

// select(dequantize(x)) = dequantize(select(x)), which moves a quarter of the bytes.
Value selectBytes(Rewriter &rewriter, Operation *op) {
  DequantizeOp source = onlySelects(op) ? dequantizedBytes(op->getOperand(0)) : nullptr;
  if (!source || !commonParameters(source) || !keepsDtype(op) || countOf(source) == 0 ||
      !isSingle(source.getScale()) || (source.getZeroPoint() && !isSingle(source.getZeroPoint())))
    return nullptr;
  const Value bytes = rewriter.clone(op, source.getInput(), [&](Operation *copy) {
    copy->getResult(0).setType(mlir::RankedTensorType::get({}, dtypeOf(source.getInput())));
  });
  rewriter.actFor(source);
  return rewriter.create<DequantizeOp>(dtypeOf(source), bytes, source.getScale(), source.getZeroPoint(), 0);
}

Value cancelRoundTrip(Rewriter &, QuantizeOp quantize) {
  DequantizeOp source = dequantizedBytes(quantize.getInput());
  const bool cancels = source && dtypeOf(source).isF32() && dtypeOf(source.getInput()) == dtypeOf(quantize) &&
                       commonParameters(source) && commonParameters(source) == commonParameters(quantize);
  return cancels ? source.getInput() : nullptr;
}

/// A conv, a deconv or a linear layer whose input and weight are both dequantized bytes.
class QuantizedLayer {
public:
  QuantizedLayer(Rewriter &rewriter, Operation *op, int64_t groups)
      : rewriter(rewriter), op(op), input(dequantizedBytes(op->getOperand(0))),
        weight(dequantizedBytes(op->getOperand(1))), groups(groups),
        channelAxis(isa<LinearOp>(op) ? rankOf(op->getResult(0)) - 1 : 1) {}

  Value rewrite() {
    if (!input || !weight || countOf(input) == 0 || countOf(weight) == 0 || isOpen(weight) ||
        isOpen(input.getScale()))
      return nullptr;
    const Value result = op->getResult(0);
    const int64_t outputs = shapeOf(result)[channelAxis];
    const std::optional<Shape> inputScale = scaleShape(input, /*isWeight=*/false),
                               weightScale = scaleShape(weight, /*isWeight=*/true);
    const Interval stored = valuesOf(weight.getInput()), zero = valuesOf(weight.getZeroPoint()),
                   inputZero = valuesOf(input.getZeroPoint());
    // One stored zero point lets the bytes be multiplied as they are.
    const bool isCommon = inputZero.lowest == inputZero.highest;
    const IntegerProduct product{isCommon ? inputZero.lowest : 0, stored.lowest - zero.highest,
                                 stored.highest - zero.lowest};
    if (!inputScale || !weightScale || product.largestSum(countOf(weight) / outputs) > INT32_MAX)
      return nullptr;

    const Value sums = rewriter.clone(
        op, {isCommon ? input.getInput() : centred(input), centred(weight)}, [&](Operation *copy) {
          product.mark(copy);
          copy->getResult(0).setType(mlir::RankedTensorType::get({}, rewriter.f32()));
        });
    auto perChannel = [&](Value vector) { return rewriter.withRank(vector, rankOf(result) - channelAxis); };
    Value scale;
    if (splatValue(input.getScale()) != 1 || splatValue(weight.getScale()) != 1) {
      scale = rewriter.map("mul", {rewriter.reshape(input.getScale(), *inputScale),
                                   rewriter.reshape(weight.getScale(), *weightScale)});
      if (rankOf(scale) > 0)
        scale =
            perChannel(rewriter.reshape(rewriter.broadcast(scale, {groups, outputs / groups}), {outputs}));
    }
    return rewriter.affine(sums, scale, op->getNumOperands() > 2 ? perChannel(op->getOperand(2)) : nullptr);
  }

private:
  /// The shape in which a scale broadcasts to `[groups, outputs of a group]`, if no sum has two scales.
  std::optional<Shape> scaleShape(DequantizeOp operand, bool isWeight) {
    const int64_t count = countOf(operand.getScale()), axis = operand.getAxis();
    if (count == 1)
      return Shape();
    if (isWeight && !isa<DeconvOp>(op))
      return axis == 0 ? std::optional(Shape{groups, count / groups}) : std::nullopt;
    if (isWeight && axis == 1)
      return Shape{1, count};
    return axis == (isWeight ? 0 : channelAxis) && count == groups ? std::optional(Shape{groups, 1})
                                                                   : std::nullopt;
  }

  Value centred(DequantizeOp operand) {
    const Interval zero = valuesOf(operand.getZeroPoint());
    if (zero.lowest == 0 && zero.highest == 0)
      return operand.getInput();
    return rewriter.map("sub", {operand.getInput(), rewriter.alongAxis(operand.getZeroPoint(),
                                                                       operand.getAxis(), rankOf(operand))});
  }

  Rewriter &rewriter;
  Operation *op;
  DequantizeOp input, weight;
  const int64_t groups, channelAxis;
};

// Winograd in floats is not exact, so a layer that asks for it stays a float one.
template <typename Op> Value convolveIntegers(Rewriter &rewriter, Op layer) {
  if (layer.getAlgorithm() == Algorithm::winograd || layer->hasAttr("phases"))
    return nullptr;
  return QuantizedLayer(rewriter, layer, layer.getGroups()).rewrite();
}

Value multiplyIntegers(Rewriter &rewriter, LinearOp linear) {
  return QuantizedLayer(rewriter, linear, 1).rewrite();
}

// x·W with a stored W is a linear layer whose weight is Wᵀ.
Value linearFromMatmul(Rewriter &rewriter, MatmulOp matmul) {
  DequantizeOp weight = dequantizedBytes(matmul.getRhs());
  if (!weight || rankOf(weight) != 2 || !rewriter.isConstant(weight) || !dequantizedBytes(matmul.getLhs()))
    return nullptr;
  const Value turned =
      rewriter.create<DequantizeOp>(dtypeOf(weight), rewriter.transpose(weight.getInput(), {1, 0}),
                                    weight.getScale(), weight.getZeroPoint(), weight.getAxis() == 0 ? 1 : 0);
  return rewriter.create<LinearOp>(dtypeOf(matmul), matmul.getLhs(), turned, Value());
}

// f32 holds only 24 bits of a sum.
Value keepSumsWhole(Rewriter &rewriter, CastOp cast) {
  Operation *layer = cast.getInput().getDefiningOp();
  if (!layer || !IntegerProduct::of(layer) || !layer->hasOneUse() || !dtypeOf(cast).isSignedInteger(32))
    return nullptr;
  rewriter.actFor(layer);
  return rewriter.clone(layer, layer->getOperands(), [&](Operation *copy) {
    copy->getResult(0).setType(mlir::RankedTensorType::get({}, dtypeOf(cast)));
  });
}

/// Whether a tensor is computed from quantized values by a few ops.
bool isRequantized(Value tensor, int depth = 5) {
  Operation *op = tensor.getDefiningOp();
  if (!op || depth == 0)
    return false;
  auto map = dyn_cast<MapOp>(op);
  return IntegerProduct::of(op) || isa<DequantizeOp>(op) || (map && map.getFunction() == "round") ||
         llvm::any_of(op->getOperands().take_front(2),
                      [&](Value operand) { return isRequantized(operand, depth - 1); });
}

/// The map that gives `tensor`, if nothing else reads that and all its operands but the first are constant.
MapOp soleMap(const Rewriter &rewriter, Value tensor) {
  auto map = tensor.getDefiningOp<MapOp>();
  const bool isSole =
      map && map->hasOneUse() && dtypeOf(map).isF32() &&
      llvm::all_of(map.getInputs().drop_front(), [&](Value operand) { return rewriter.isConstant(operand); });
  return isSole ? map : nullptr;
}

/// `x·factor` for a positive factor, which goes into an earlier scale where it can. The result will be
/// clamped to `range`, so a bound outside that does nothing.
Value scaled(Rewriter &rewriter, Value x, double factor, Interval range) {
  MapOp map = soleMap(rewriter, x);
  const StringRef function = map ? map.getFunction() : "";
  if (function == "mul" || function == "fma") {
    SmallVector<Value> operands = map.getInputs();
    for (Value &operand : llvm::drop_begin(operands))
      operand = rewriter.map("mul", {operand, rewriter.number(factor)});
    return rewriter.clone(map, operands);
  }
  const std::optional<double> bound = function == "relu"                       ? 0
                                      : function == "max" || function == "min" ? splatValue(map.getOperand(1))
                                                                               : std::nullopt;
  if (!bound || isBroadcast(map.getOperand(0), map))
    return rewriter.map("mul", {x, rewriter.number(factor)});
  const double steps = std::nearbyint(*bound * factor);
  if (function == "min" ? steps >= double(range.highest) : steps <= double(range.lowest))
    return scaled(rewriter, map.getOperand(0), factor, range);
  rewriter.actFor(map);
  return rewriter.map(function == "min" ? "min" : "max",
                      {scaled(rewriter, map.getOperand(0), factor, {INT32_MIN, INT32_MAX}),
                       rewriter.number(*bound * factor)});
}

/// The steps from zero that a `quantize` can give.
Interval stepsOf(QuantizeOp quantize, double zeroPoint) {
  const Interval all = rangeOf(dtypeOf(quantize));
  return {all.lowest - int64_t(zeroPoint), all.highest - int64_t(zeroPoint)};
}

// A division costs as much as the rest of an epilogue. A product with the reciprocal differs by an ulp or
// two, as does the value itself once it has been through a scale. A model's own input is still divided, since
// it may lie exactly on a tie.
Value multiplyByReciprocal(Rewriter &rewriter, QuantizeOp quantize) {
  const auto parameters = commonParameters(quantize);
  if (!parameters || parameters->first == 1 || !std::isnormal(float(1 / parameters->first)) ||
      !dtypeOf(quantize).isInteger(8) || !dtypeOf(quantize.getInput()).isF32() ||
      !isRequantized(quantize.getInput()))
    return nullptr;
  const Value steps =
      scaled(rewriter, quantize.getInput(), 1 / parameters->first, stepsOf(quantize, parameters->second));
  rewriter.actFor(quantize);
  return rewriter.create<QuantizeOp>(dtypeOf(quantize), steps, rewriter.number(1), quantize.getZeroPoint(),
                                     quantize.getAxis());
}

// Bytes that only arithmetic reads are never stored, and so need neither their zero point nor their dtype:
//   dequantize(quantize(x))  =  round(clamp(x, lowest − z, highest − z))·s
Value roundInPlace(Rewriter &rewriter, DequantizeOp dequantize) {
  auto quantize = dequantize.getInput().getDefiningOp<QuantizeOp>();
  if (!quantize || !quantize->hasOneUse() || !dequantizedBytes(dequantize) ||
      !dtypeOf(quantize.getInput()).isF32() || !llvm::all_of(dequantize->getUsers(), llvm::IsaPred<MapOp>))
    return nullptr;
  const auto to = commonParameters(quantize), from = commonParameters(dequantize);
  if (!to || !from || to->first != 1 || to->second != from->second)
    return nullptr;
  const Interval range = stepsOf(quantize, to->second);
  const Value floored = rewriter.map("max", {quantize.getInput(), rewriter.number(double(range.lowest))});
  const Value steps =
      rewriter.map("round", rewriter.map("min", {floored, rewriter.number(double(range.highest))}));
  return from->first == 1 ? steps : rewriter.map("mul", {steps, rewriter.number(from->first)});
}

// Steps lie within 255 of zero, so little cancels if they are centred after the scale instead of before it.
Value mergeBatchNorm(Rewriter &rewriter, BatchNormOp norm) {
  DequantizeOp source = dequantizedBytes(norm.getInput());
  if (!source || !source->hasOneUse() || !commonParameters(source) ||
      !llvm::all_of(norm->getOperands().drop_front(), [&](Value x) { return rewriter.isConstant(x); }))
    return nullptr;
  Value scale = rewriter.normScale(norm.getVariance(), norm.getEps(), norm.getWeight());
  const Value shift = rewriter.affine(rewriter.map("neg", norm.getMean()), scale, norm.getBias());
  scale = rewriter.map("mul", {scale, rewriter.number(commonParameters(source)->first)});
  const Value steps = rewriter.create<DequantizeOp>(rewriter.f32(), source.getInput(), rewriter.number(1),
                                                    source.getZeroPoint(), source.getAxis());
  return rewriter.affine(steps, rewriter.withRank(scale, rankOf(norm) - 1),
                         rewriter.withRank(shift, rankOf(norm) - 1));
}

struct QuantizePass : impl::QuantizeBase<QuantizePass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(),
                          {selectBytes, cancelRoundTrip, linearFromMatmul, convolveIntegers<ConvOp>,
                           convolveIntegers<DeconvOp>, multiplyIntegers, keepSumsWhole, multiplyByReciprocal,
                           mergeBatchNorm, roundInPlace})))
      signalPassFailure();
  }
};

} // namespace
} // namespace lamella::passes
