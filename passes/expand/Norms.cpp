// Normalisation is (x − mean)·scale + bias. Subtracting first costs one instruction more than x·scale +
// shift, and stays accurate when the mean is far from zero.
#include "passes/expand/Rules.h"

namespace lamella::passes::expand {
namespace {

/// The last axis of `mean`, `scale` and `bias` is the channels'.
Value normalise(Rewriter &rewriter, Value x, Value mean, Value scale, Value bias) {
  auto spread = [&](Value small) {
    return small ? rewriter.withRank(small, rankOf(small) + rankOf(x) - 2) : nullptr;
  };
  mean = spread(mean);
  scale = spread(scale);
  bias = spread(bias);
  return rewriter.affine(rewriter.map("sub", {x, mean}), scale, bias);
}

} // namespace

// The statistics go from [N, groups] to [N, C], so that the large tensor keeps its shape and its layout.
Value expandGroupNorm(Rewriter &rewriter, GroupNormOp norm) {
  int64_t channels = shapeOf(norm)[1], perGroup = channels / norm.getGroups();
  TapTable repeat =
      TapTable::selecting(rewriter, norm.getMean(), 1, channels, [&](int64_t c) { return c / perGroup; });
  Value mean = repeat.apply(rewriter, norm.getMean());
  Value scale =
      rewriter.normScale(repeat.apply(rewriter, norm.getVariance()), norm.getEps(), norm.getWeight());
  return normalise(rewriter, norm.getInput(), mean, scale, norm.getBias());
}

Value expandBatchNorm(Rewriter &rewriter, BatchNormOp norm) {
  Value scale = rewriter.normScale(norm.getVariance(), norm.getEps(), norm.getWeight());
  return normalise(rewriter, norm.getInput(), norm.getMean(), scale, norm.getBias());
}

Value expandLayerNorm(Rewriter &rewriter, LayerNormOp norm) {
  if (!norm.getWeight() && !norm.getBias())
    return nullptr;
  Value bare = rewriter.create<LayerNormOp>(rewriter.f32(), norm.getInput(), Value(), Value(), norm.getAxes(),
                                            norm.getEps());
  return rewriter.affine(bare, norm.getWeight(), norm.getBias());
}

} // namespace lamella::passes::expand
