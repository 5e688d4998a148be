// Joins ops that exporters spell out in pieces, so that the later passes see what the model's author wrote.
#include "passes/Passes.h"
#include "passes/recognise/Rules.h"

namespace lamella::passes {

#define GEN_PASS_DEF_RECOGNISE
#include "passes/Passes.h.inc"

namespace recognise {
namespace {

// Swapping the two halves of a split channel axis sends channel g·K + k to k·G + g:
//   x [N, G·K, ...] → reshape [N, G, K, ...] → transpose [N, K, G, ...] → reshape [N, K·G, ...]
// So it is a gather on axis 1, and result channel c reads channel (c mod G)·K + c / G.
Value channelShuffle(mlir::OpBuilder &builder, Operation *root) {
  auto join = dyn_cast<ReshapeOp>(root);
  auto swap = join ? join.getInput().getDefiningOp<TransposeOp>() : nullptr;
  auto split = swap ? swap.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  if (!split || rankOf(split) < 3 || rankOf(join) < 2 || countOf(join) == 0 || isOpen(split, 1) ||
      isOpen(split, 2))
    return nullptr;
  Value x = split.getInput();
  Shape swapped = llvm::to_vector(llvm::seq(rankOf(split)));
  std::swap(swapped[1], swapped[2]);
  int64_t groups = shapeOf(split)[1], perGroup = shapeOf(split)[2];
  if (groups == 1 || perGroup == 1 || swap.getPerm() != ArrayRef(swapped) ||
      extentsOf(x) != extentsOf(join) || extentsOf(split)[0] != extentsOf(x)[0] ||
      groups * perGroup != extentsOf(x)[1] ||
      !llvm::all_equal({dtypeOf(x), dtypeOf(split), dtypeOf(swap), dtypeOf(join)}))
    return nullptr;
  Shape indices;
  for (int64_t channel : llvm::seq(groups * perGroup))
    indices.push_back(channel % groups * perGroup + channel / groups);
  return GatherOp::create(builder, root->getLoc(), join.getType(), x, 1, indices);
}

constexpr Rule kRules[] = {gatedActivation,     hardsigmoid,     reshapedGroupNorm, spelledLayerNorm,
                           transposedLayerNorm, affineAfterNorm, channelShuffle};

/// Replaces `root`, and erases the pieces that only it needed. The replacement takes over their names.
void replace(Operation *root, Value replacement) {
  root->getResult(0).replaceAllUsesWith(replacement);
  SmallVector<mlir::Location> pieces;
  llvm::SetVector<Operation *> candidates;
  candidates.insert(root);
  while (!candidates.empty()) {
    Operation *op = candidates.pop_back_val();
    if (!mlir::isOpTriviallyDead(op))
      continue;
    if (!isa<ConstantOp>(op))
      pieces.push_back(op->getLoc());
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        candidates.insert(producer);
    op->erase();
  }
  std::ranges::reverse(pieces);
  replacement.getDefiningOp()->setLoc(mlir::FusedLoc::get(replacement.getContext(), pieces));
}

struct RecognisePass : impl::RecogniseBase<RecognisePass> {
  // One sweep is enough: operands come first, so a rule sees what earlier rules made of them.
  void runOnOperation() override {
    mlir::OpBuilder builder(&getContext());
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      for (Operation &op : llvm::make_early_inc_range(function.getOps())) {
        builder.setInsertionPoint(&op);
        for (Rule rule : kRules)
          if (Value joined = rule(builder, &op)) {
            replace(&op, joined);
            break;
          }
      }
  }
};

} // namespace
} // namespace recognise
} // namespace lamella::passes
