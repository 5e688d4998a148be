// After this pass only these ops remain:
//   constant, conv, map, cast, taps, reduce, softmax, moments, layer_norm with no weight or bias,
//   concat, slice with a positive step, pad that only adds a constant, reshape, transpose, broadcast,
//   reorder, weight_gradient in parts.
#include "passes/Passes.h"
#include "passes/expand/Rules.h"
#include "passes/simplify/Rules.h"

namespace lamella::passes {

#define GEN_PASS_DEF_EXPAND
#include "passes/Passes.h.inc"

namespace expand {
namespace {

Value refuseDeconv(Rewriter &rewriter, DeconvOp) {
  rewriter.refuse("expected no deconv at this stage: run --lamella-deconv-to-conv first");
}

Value refuseHighRank(Rewriter &rewriter, Operation *op) {
  const int64_t rank = isa<ConvOp, WeightGradientOp>(op) ? rankOf(op->getOperand(0)) : 0;
  if (rank > kMaxConvRank)
    rewriter.refuse("expected at most " + llvm::Twine(kMaxConvRank - 2) + " spatial axes, found " +
                    llvm::Twine(rank - 2));
  return nullptr;
}

struct ExpandPass : impl::ExpandBase<ExpandPass> {
  void runOnOperation() override {
    SmallVector<Rule> rules{refuseDeconv, refuseHighRank, dropEmptyParts, expandEmpty};
    rules.append(simplify::movementRules());
    rules.append({expandResample, expandPool, expandGather, expandReversal, expandPad, expandPixelShuffle,
                  expandGroupNorm, expandBatchNorm, expandLayerNorm, splitReduction, expandLinear,
                  expandMatmul, splitWeightGradient, expandQuantize, expandDequantize, separateConversion});
    // Attention is recognised from its last product, by when the other rules would have rewritten its first.
    if (failed(applyRules(getOperation(), {expandAttention})) || failed(applyRules(getOperation(), rules)))
      signalPassFailure();
  }
};

} // namespace
} // namespace expand
} // namespace lamella::passes
