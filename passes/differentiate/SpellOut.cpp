// Most ops are spelled out as the `expand` pass does it.
#include "passes/differentiate/Rules.h"
#include "passes/expand/Rules.h"

namespace lamella::passes::differentiate {
namespace {

// A tie goes to the first position in row-major order: the first row that holds the maximum, and the first
// place in that row. So the last axis is pooled first.
Value spellOutMaxPool(Rewriter &rewriter, PoolOp pool) {
  if (pool.getCombiner() != Combiner::max)
    return nullptr;
  Value x = pool.getInput();
  for (int64_t a : llvm::reverse(llvm::seq(rankOf(x) - 2)))
    x = expand::poolTable(rewriter, pool, a).apply(rewriter, x, Combiner::max);
  return x;
}

Value spellOutSavedStatistics(Rewriter &rewriter, GroupNormOp norm) {
  if (!norm.getSavedStatistics())
    return nullptr;
  const Value x = norm.getInput(),
              mean = rewriter.create<MomentsOp>(
                  rewriter.f32(), mlir::RankedTensorType::get({}, rewriter.f32()), x, norm.getGroups());
  return rewriter.create<GroupNormOp>(rewriter.f32(), x, mean, mean.getDefiningOp<MomentsOp>().getVariance(),
                                      norm.getWeight(), norm.getBias(), norm.getGroups(), norm.getEps());
}

Value spellOutLayerNorm(Rewriter &rewriter, LayerNormOp norm) {
  auto mean = [&](Value x) {
    return rewriter.create<ReduceOp>(rewriter.f32(), x, Combiner::mean, norm.getAxes());
  };
  const Value centred = rewriter.map("sub", {norm.getInput(), mean(norm.getInput())});
  const Value scale = rewriter.normScale(mean(rewriter.map("square", centred)), norm.getEps(), nullptr);
  return rewriter.affine(rewriter.map("mul", {centred, scale}), norm.getWeight(), norm.getBias());
}

} // namespace

Value spellOut(Rewriter &rewriter, Operation *op) {
  using namespace expand;
  static const Rule kRules[] = {
      dropEmptyParts,    expandEmpty,    spellOutMaxPool,    spellOutSavedStatistics,
      spellOutLayerNorm, expandResample, expandPool,         expandGather,
      expandReversal,    expandPad,      expandPixelShuffle, expandGroupNorm,
      expandBatchNorm,   expandLinear,   expandMatmul,       expandQuantize,
      expandDequantize};
  for (const Rule &rule : kRules)
    if (Value copy = rule.apply(rewriter, op))
      return copy;
  return nullptr;
}

} // namespace lamella::passes::differentiate
