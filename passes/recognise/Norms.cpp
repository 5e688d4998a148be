// Norms that exporters spell out.
#include "passes/recognise/Rules.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

#include <cmath>

namespace lamella::passes::recognise {
namespace {

/// The shape of `tensor` as broadcasting sees it beside a tensor of `rank`.
Extents alignedShape(Value tensor, int64_t rank) { return alignedTo(rank, extentsOf(tensor)); }

Value reshaped(mlir::OpBuilder &builder, mlir::Location location, Value tensor, const Extents &shape) {
  if (auto earlier = tensor.getDefiningOp<ReshapeOp>();
      earlier && dtypeOf(earlier.getInput()) == dtypeOf(tensor))
    tensor = earlier.getInput();
  if (extentsOf(tensor) == shape)
    return tensor;
  return build<ReshapeOp>(builder, location, dtypeOf(tensor), tensor, shape);
}

/// The input of `value`, if that is a mean over `axes`.
Value averaged(Value value, ArrayRef<int64_t> axes) {
  auto reduce = value.getDefiningOp<ReduceOp>();
  bool matches =
      reduce && isFloat(value) && reduce.getCombiner() == Combiner::mean && reduce.getAxes() == axes;
  return matches ? reduce.getInput() : nullptr;
}

/// `x`, if `value` is `x − mean(x)` over `axes`.
Value centred(Value value, ArrayRef<int64_t> axes) {
  auto operands = operandsOf(value, "sub");
  return !operands.empty() && averaged(operands[1], axes) == operands[0] ? operands[0] : nullptr;
}

/// `x`, if `value` is `x²`.
Value squared(Value value) {
  if (auto operands = operandsOf(value, "mul"); !operands.empty() && operands[0] == operands[1])
    return operands[0];
  if (auto operands = operandsOf(value, "pow"); !operands.empty() && splatValue(operands[1]) == 2.0)
    return operands[0];
  return argumentOf(value, "square");
}

/// `x`, if `value` is `1 / √x`.
Value inverseRoot(Value value) {
  Value root = argumentOf(value, "reciprocal");
  if (auto operands = operandsOf(value, "div"); !operands.empty() && splatValue(operands[0]) == 1.0)
    root = operands[1];
  return root ? argumentOf(root, "sqrt") : argumentOf(value, "rsqrt");
}

/// `{a, b}`, if `value` is `a / √b`.
std::pair<Value, Value> overRoot(Value value) {
  if (auto operands = operandsOf(value, "div"); !operands.empty())
    return {operands[0], argumentOf(operands[1], "sqrt")};
  auto operands = operandsOf(value, "mul");
  for (size_t side = 0; side < operands.size(); ++side)
    if (Value radicand = inverseRoot(operands[1 - side]))
      return {operands[side], radicand};
  return {};
}

/// `parameter` in the form that `norm` takes its weight and bias in. Null if it varies along other axes.
Value asParameter(mlir::OpBuilder &builder, GroupNormOp norm, Value parameter) {
  Extents perChannel(rankOf(norm), 1);
  perChannel[1] = extentsOf(norm)[1];
  if (alignedShape(parameter, rankOf(norm)) != perChannel)
    return nullptr;
  return reshaped(builder, norm.getLoc(), parameter, {perChannel[1]});
}

Value asParameter(mlir::OpBuilder &, LayerNormOp norm, Value parameter) {
  for (auto [axis, extent] : llvm::enumerate(alignedShape(parameter, rankOf(norm))))
    if (extent != 1 && !llvm::is_contained(norm.getAxes(), static_cast<int64_t>(axis)))
      return nullptr;
  // With every axis normalised, a residual would pass for a bias.
  return countOf(parameter) < countOf(norm) || parameter.getDefiningOp<ConstantOp>() ? parameter : nullptr;
}

template <typename Norm> Value absorb(mlir::OpBuilder &builder, MapOp map, Value normalised, Value other) {
  auto norm = normalised.getDefiningOp<Norm>();
  bool scales = map.getFunction() == "mul";
  if (!norm || !normalised.hasOneUse() || normalised.getType() != map.getType() || norm.getBias() ||
      (scales && norm.getWeight()))
    return nullptr;
  Value parameter = asParameter(builder, norm, other);
  if (!parameter)
    return nullptr;
  auto joined = cast<Norm>(builder.clone(*norm));
  (scales ? joined.getWeightMutable() : joined.getBiasMutable()).assign(parameter);
  return joined;
}

} // namespace

// A group's channels are contiguous in row-major order, so a reshape to [N, G, ...] makes each group one
// channel, and an instance norm of that is a group norm of the original:
//   x [N, C, ...] → reshape [N, G, ...] → group_norm(G) → reshape [N, C, ...]   =   group_norm(x, G)
// The inner weight and bias are per group, so channel c takes entry c / (C/G) of each.
Value reshapedGroupNorm(mlir::OpBuilder &builder, Operation *root) {
  auto back = dyn_cast<ReshapeOp>(root);
  auto norm = back ? back.getInput().getDefiningOp<GroupNormOp>() : nullptr;
  auto split = norm ? norm.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  auto moments = norm ? norm.getMean().getDefiningOp<MomentsOp>() : nullptr;
  if (!split || !moments || moments.getInput() != split || norm.getMean() != moments.getMean() ||
      norm.getVariance() != moments.getVariance() || !norm->hasOneUse())
    return nullptr;
  Value x = split.getInput();
  int64_t groups = norm.getGroups();
  if (extentsOf(back) != extentsOf(x) || rankOf(x) < 2 || isOpen(x, 1) || countOf(x) == 0 ||
      extentsOf(split)[0] != extentsOf(x)[0] || extentsOf(split)[1] != groups ||
      shapeOf(x)[1] % groups != 0 || dtypeOf(split) != dtypeOf(x) || dtypeOf(back) != dtypeOf(norm))
    return nullptr;

  auto perChannel = [&](Value perGroup, double neutral) -> Value {
    if (!perGroup || splatValue(perGroup) == neutral)
      return nullptr;
    Shape groupOf(shapeOf(x)[1]);
    for (auto [channel, group] : llvm::enumerate(groupOf))
      group = static_cast<int64_t>(channel) / (shapeOf(x)[1] / groups);
    return build<GatherOp>(builder, norm.getLoc(), dtypeOf(perGroup), perGroup, 0, groupOf);
  };
  Value weight = perChannel(norm.getWeight(), 1);
  Value bias = perChannel(norm.getBias(), 0);
  auto statistics = MomentsOp::create(builder, moments.getLoc(), moments.getResultTypes(), x, groups);
  return GroupNormOp::create(builder, norm.getLoc(), back.getType(), x, statistics.getMean(),
                             statistics.getVariance(), weight, bias, norm.getGroupsAttr(), norm.getEpsAttr());
}

//   d = x − mean(x, axes)
//   d / √(mean(d², axes) + eps)   =   layer_norm(x, axes, eps)
// The axes may be any, so this also finds the channels-first norm of ConvNeXt, which computes `d` twice.
Value spelledLayerNorm(mlir::OpBuilder &builder, Operation *root) {
  if (!isa<MapOp>(root))
    return nullptr;
  Value result = root->getResult(0);
  auto [deviation, radicand] = overRoot(result);
  WithNumber sum = radicand ? withNumber(radicand, "add") : WithNumber{};
  auto variance = sum ? sum.tensor.getDefiningOp<ReduceOp>() : nullptr;
  if (!variance || !std::isfinite(sum.number) || sum.number < 0)
    return nullptr;
  ArrayRef<int64_t> axes = variance.getAxes();
  Value squares = averaged(variance, axes);
  Value base = squares ? squared(squares) : nullptr;
  Value x = centred(deviation, axes);
  if (!x || !base || axes.empty() || centred(base, axes) != x || extentsOf(result) != extentsOf(x) ||
      extentsOf(squares) != extentsOf(x))
    return nullptr;
  return LayerNormOp::create(builder, root->getLoc(), result.getType(), x, nullptr, nullptr,
                             variance.getAxesAttr(), builder.getF64FloatAttr(sum.number));
}

// Axis a of transpose(x, p) is axis p[a] of x. So, with q the inverse of p,
//   transpose(layer_norm(transpose(x, p), w, b, axes), q)   =   layer_norm(x, wᵠ, bᵠ, p[axes])
// which is how torchvision normalises channels. With one axis, transposing `w` and `b` only reshapes them.
Value transposedLayerNorm(mlir::OpBuilder &builder, Operation *root) {
  auto back = dyn_cast<TransposeOp>(root);
  auto norm = back ? back.getInput().getDefiningOp<LayerNormOp>() : nullptr;
  auto forth = norm ? norm.getInput().getDefiningOp<TransposeOp>() : nullptr;
  if (!forth || !norm->hasOneUse() || norm.getAxes().size() != 1 || dtypeOf(back) != dtypeOf(norm) ||
      dtypeOf(forth) != dtypeOf(forth.getInput()) ||
      ArrayRef(mlir::invertPermutationVector(forth.getPerm())) != back.getPerm())
    return nullptr;
  int64_t rank = rankOf(norm), axis = norm.getAxes()[0];
  for (Value parameter : {norm.getWeight(), norm.getBias()})
    if (parameter && alignedShape(parameter, rank)[axis] != extentsOf(parameter).product())
      return nullptr;

  auto moved = [&](Value parameter) -> Value {
    if (!parameter)
      return nullptr;
    Extents shape = mlir::applyPermutation(ArrayRef<Extent>(alignedShape(parameter, rank)), back.getPerm());
    return reshaped(builder, norm.getLoc(), parameter, shape);
  };
  Value weight = moved(norm.getWeight());
  Value bias = moved(norm.getBias());
  return LayerNormOp::create(builder, norm.getLoc(), back.getType(), forth.getInput(), weight, bias,
                             builder.getDenseI64ArrayAttr({forth.getPerm()[axis]}), norm.getEpsAttr());
}

//   norm(x) · w   =   norm(x, weight w)        norm(x, weight w) + b   =   norm(x, weight w, bias b)
Value affineAfterNorm(mlir::OpBuilder &builder, Operation *root) {
  auto map = dyn_cast<MapOp>(root);
  if (!map || !isFloat(map) || (map.getFunction() != "mul" && map.getFunction() != "add"))
    return nullptr;
  for (int side : {0, 1}) {
    Value normalised = map.getInputs()[side], other = map.getInputs()[1 - side];
    if (Value joined = absorb<GroupNormOp>(builder, map, normalised, other))
      return joined;
    if (Value joined = absorb<LayerNormOp>(builder, map, normalised, other))
      return joined;
  }
  return nullptr;
}

} // namespace lamella::passes::recognise
