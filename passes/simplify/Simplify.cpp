#include "passes/Passes.h"
#include "passes/simplify/Rules.h"

namespace lamella::passes {

#define GEN_PASS_DEF_SIMPLIFY
#include "passes/Passes.h.inc"

namespace simplify {
namespace {

struct SimplifyPass : impl::SimplifyBase<SimplifyPass> {
  void runOnOperation() override {
    SmallVector<Rule> rules = movementRules();
    rules.append({foldBatchNorm, foldChannelArithmetic, foldZeroPad, keepEdgeFiltersDirect, cheapenPower,
                  cheapenDivision});
    if (failed(applyRules(getOperation(), rules)))
      signalPassFailure();
  }
};

} // namespace
} // namespace simplify
} // namespace lamella::passes
