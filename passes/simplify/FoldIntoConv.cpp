// A conv is linear in its weight and its bias, so for constant s and t of one value per output channel,
//   conv(x, w, b)·s + t  =  conv(x, w·s, b·s + t)
// and the same holds for a deconv.
#include "passes/simplify/Rules.h"

namespace lamella::passes::simplify {
namespace {

/// A conv or a deconv whose weight and bias may be changed.
struct Foldable {
  Operation *op = nullptr;
  Value input, weight, bias;
  int64_t groups = 1;

  explicit operator bool() const { return op != nullptr; }
  int64_t channels() const { return shapeOf(op->getResult(0))[1]; }
};

Foldable foldable(const Rewriter &rewriter, Value value) {
  Foldable layer;
  if (auto conv = value.getDefiningOp<ConvOp>(); conv && !conv.getPhases())
    layer = {conv, conv.getInput(), conv.getWeight(), conv.getBias(), conv.getGroups()};
  else if (auto deconv = value.getDefiningOp<DeconvOp>())
    layer = {deconv, deconv.getInput(), deconv.getWeight(), deconv.getBias(), deconv.getGroups()};
  // Quantized and bf16 weights must stay such, for a dot instruction to take them.
  if (!layer || !value.hasOneUse() || !isFloat(value) || layer.weight.getDefiningOp<DequantizeOp>() ||
      dtypeOf(layer.weight).isBF16() || !rewriter.isConstant(layer.weight) ||
      (layer.bias && !rewriter.isConstant(layer.bias)))
    return {};
  return layer;
}

// A conv's weight is [O, I/G, k...], so the scale lies along axis 0. A deconv's is [G·I/G, O/G, k...], and
// output channel g·O/G + o is at [g, :, o] once the groups have an axis of their own.
Value scaleWeight(Rewriter &rewriter, const Foldable &layer, Value scale) {
  ArrayRef<int64_t> shape = shapeOf(layer.weight);
  int64_t rank = std::ssize(shape), groups = layer.groups;
  if (rankOf(scale) == 0)
    return rewriter.map("mul", {layer.weight, scale});
  if (isa<ConvOp>(layer.op))
    return rewriter.map("mul", {layer.weight, rewriter.withRank(scale, rank)});
  if (groups == 1 || groups == shape[0])
    return rewriter.map(
        "mul", {layer.weight, rewriter.reshape(scale, join({groups, shape[1]}, Shape(rank - 2, 1)))});
  Value grouped = rewriter.reshape(
      layer.weight, {groups, shape[0] / groups, shape[1], llvm::product_of(shape.drop_front(2))});
  return rewriter.reshape(rewriter.map("mul", {grouped, rewriter.reshape(scale, {groups, 1, shape[1], 1})}),
                          shape);
}

Value rebuild(Rewriter &rewriter, const Foldable &layer, Value weight, Value bias) {
  SmallVector<Value> operands{layer.input, weight};
  if (bias)
    operands.push_back(rewriter.broadcast(bias, {layer.channels()}));
  return rewriter.clone(layer.op, operands);
}

/// Whether `operand` has one value, or one for each channel of `result`. A vector does not: it lies along the
/// last axis.
bool isPerChannel(Value operand, Value result) {
  if (rankOf(operand) > rankOf(result))
    return false;
  return countOf(operand) == 1 || (countOf(operand) == shapeOf(result)[1] &&
                                   alignedTo(rankOf(result), extentsOf(operand))[1] == countOf(operand));
}

} // namespace

// (conv(x, w, b) − mean)·s + bias, with s = weight / sqrt(variance + eps).
Value foldBatchNorm(Rewriter &rewriter, BatchNormOp norm) {
  Foldable layer = foldable(rewriter, norm.getInput());
  if (!layer ||
      !llvm::all_of(norm->getOperands().drop_front(), [&](Value x) { return rewriter.isConstant(x); }))
    return nullptr;
  Value scale = rewriter.normScale(norm.getVariance(), norm.getEps(), norm.getWeight());
  Value centred =
      layer.bias ? rewriter.map("sub", {layer.bias, norm.getMean()}) : rewriter.map("neg", norm.getMean());
  Value bias = rewriter.affine(centred, scale, norm.getBias());
  return rebuild(rewriter, layer, scaleWeight(rewriter, layer, scale), bias);
}

Value foldChannelArithmetic(Rewriter &rewriter, MapOp map) {
  StringRef function = map.getFunction();
  if (function != "mul" && function != "add" && function != "sub")
    return nullptr;
  for (unsigned side = 0; side < (function == "sub" ? 1 : 2); ++side) {
    Value result = map.getOperand(side), operand = map.getOperand(1 - side);
    Foldable layer = foldable(rewriter, result);
    // An infinite factor would turn a sum of mixed signs into NaN.
    if (!layer || !rewriter.isConstant(operand) || !isPerChannel(operand, result) ||
        !std::isfinite(splatValue(operand).value_or(0)))
      continue;
    operand = rewriter.reshape(operand, countOf(operand) == 1 ? Shape() : Shape{layer.channels()});
    Value bias = layer.bias ? rewriter.map(function, {layer.bias, operand}) : nullptr;
    if (function == "mul")
      return rebuild(rewriter, layer, scaleWeight(rewriter, layer, operand), bias);
    if (!bias)
      bias = function == "add" ? operand : rewriter.map("neg", operand);
    return rebuild(rewriter, layer, layer.weight, bias);
  }
  return nullptr;
}

// A conv's own padding is zeros too, so the amounts add up.
Value foldZeroPad(Rewriter &rewriter, ConvOp conv) {
  auto pad = movedBy<PadOp>(conv.getInput());
  if (!pad || conv.getPhases() || pad.getMode() != PadMode::constant || pad.getValue() != 0 ||
      countOf(pad.getInput()) == 0 || !pad.getBefore().followedBy(pad.getAfter()).isFixed())
    return nullptr;
  for (const Extents &amounts : {pad.getBefore(), pad.getAfter()})
    if (!allEqual(amounts.first(2), 0) || std::ranges::min(amounts.fixed()) < 0)
      return nullptr;
  auto total = [](ArrayRef<int64_t> own, ArrayRef<int64_t> added) {
    return llvm::map_to_vector(llvm::seq(own.size()),
                               [&](size_t axis) { return own[axis] + added[axis + 2]; });
  };
  Shape before = total(conv.getBefore(), pad.getBefore().fixed()),
        after = total(conv.getAfter(), pad.getAfter().fixed());
  if (llvm::any_of(join(before, after), [](int64_t amount) { return amount > kMaxStep; }))
    return nullptr;
  SmallVector<Value> operands = conv.getOperands();
  operands[0] = pad.getInput();
  return rewriter.clone(conv, operands, [&](Operation *copy) {
    cast<ConvOp>(copy).setBefore(before);
    cast<ConvOp>(copy).setAfter(after);
  });
}

} // namespace lamella::passes::simplify
