// Attention holds a score for every pair of positions. With the queries as a spatial axis it is a chain of
// pointwise convs, which the planner joins and computes in strips, so that memory stays linear:
//
//   softmax(Q·Kᵀ)·V                        Q [B, M, D], K [B, L, D], V [B, L, E]
//
//   scores  = conv(Qᵀ as [1, B·D, M], weight K as [B·L, D, 1], groups B)       [1, B·L, M]
//   weights = softmax over each group's L channels
//   result  = conv(weights, weight Vᵀ as [B·E, L, 1], groups B)                [1, B·E, M]
//
// Maps on the scores, such as a scale or a mask, come along.
#include "passes/expand/Rules.h"

#include <llvm/ADT/SetVector.h>
#include <mlir/IR/IRMapping.h>

namespace lamella::passes::expand {
namespace {

struct Scores {
  MatmulOp product;
  /// The softmax and the maps between the two products, in order.
  SmallVector<Operation *> between;
};

/// Whether `tensor` follows from a product through maps and softmaxes of its own shape alone.
bool isScore(Value tensor, ArrayRef<int64_t> shape, llvm::SetVector<Operation *> &found, int depth = 0) {
  constexpr int kDeepest = 8;
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_nonnull<MatmulOp, MapOp, SoftmaxOp>(op) || shapeOf(tensor) != shape || depth > kDeepest)
    return false;
  bool leads = isa<MatmulOp>(op);
  if (!leads)
    for (Value input : op->getOperands())
      leads |= isScore(input, shape, found, depth + 1);
  if (leads)
    found.insert(op);
  return leads;
}

std::optional<Scores> matchScores(MatmulOp outer) {
  llvm::SetVector<Operation *> found;
  const int64_t rank = rankOf(outer.getLhs());
  if (rank < 2 || !isScore(outer.getLhs(), shapeOf(outer.getLhs()), found) ||
      llvm::count_if(found, llvm::IsaPred<MatmulOp>) != 1 ||
      llvm::count_if(found, llvm::IsaPred<SoftmaxOp>) != 1)
    return std::nullopt;
  for (Operation *op : found) {
    auto softmax = dyn_cast<SoftmaxOp>(op);
    auto staysInside = [&](mlir::OpOperand &use) {
      return found.contains(use.getOwner()) || &use == &outer.getLhsMutable();
    };
    if ((softmax && softmax.getAxes() != ArrayRef{rank - 1}) || !llvm::all_of(op->getUses(), staysInside))
      return std::nullopt;
  }
  Scores scores{cast<MatmulOp>(found.front()), SmallVector<Operation *>(found.getArrayRef().drop_front())};
  const bool areMatrices = rankOf(scores.product.getLhs()) >= 2 && rankOf(scores.product.getRhs()) >= 2 &&
                           rankOf(outer.getRhs()) >= 2;
  if (!areMatrices || countOf(outer.getLhs()) == 0 || countOf(outer) == 0 ||
      countOf(scores.product.getLhs()) == 0 ||
      shapeOf(outer).drop_back() != shapeOf(outer.getLhs()).drop_back())
    return std::nullopt;
  return scores;
}

Value swapLastTwo(Rewriter &rewriter, Value x) {
  Shape perm = iota(rankOf(x));
  std::swap(perm[perm.size() - 2], perm.back());
  return rewriter.transpose(x, perm);
}

} // namespace

Value expandAttention(Rewriter &rewriter, MatmulOp outer) {
  std::optional<Scores> scores = matchScores(outer);
  if (!scores)
    return nullptr;
  // The batches become groups, and the keys channels.
  SmallVector<Operation *> block{scores->product, outer};
  llvm::append_range(block, scores->between);
  for (Operation *op : block)
    for (Value operand : op->getOperands())
      extentsOf(operand).fixed();
  const ArrayRef<int64_t> batch = shapeOf(outer).drop_back(2);
  const int64_t groups = llvm::product_of(batch), keys = shapeOf(outer.getLhs()).back();

  /// `[batch..., rows, columns]` to `[B·columns, rows]`, with an axis of 1 in front for data or behind for
  /// weights.
  auto turned = [&](Value matrix, ArrayRef<int64_t> sides, bool isWeight) {
    Value all = swapLastTwo(rewriter, rewriter.broadcast(matrix, join(batch, sides)));
    const Shape flat{groups * sides[1], sides[0]};
    return rewriter.reshape(all, isWeight ? join(flat, {1}) : join({1}, flat));
  };
  auto multiply = [&](MatmulOp product, Value data) {
    Value weight = turned(product.getRhs(), shapeOf(product.getRhs()).take_back(2), true);
    return pointwise(rewriter, dtypeOf(product), data, weight, nullptr, groups);
  };

  mlir::IRMapping turnedScores;
  rewriter.actFor(scores->product);
  const Value queries = scores->product.getLhs();
  turnedScores.map(scores->product.getResult(),
                   multiply(scores->product, turned(queries, shapeOf(queries).take_back(2), false)));
  for (Operation *op : scores->between) {
    rewriter.actFor(op);
    SmallVector<Value> operands;
    for (Value input : op->getOperands()) {
      if (turnedScores.contains(input))
        operands.push_back(turnedScores.lookup(input));
      else if (countOf(input) == 1)
        operands.push_back(rewriter.reshape(input, {}));
      else
        operands.push_back(
            turned(input, {alignedTo(rankOf(outer), extentsOf(input)).end()[-2].fixed(), keys}, false));
    }
    turnedScores.map(op->getResult(0), isa<MapOp>(op)
                                           ? rewriter.clone(op, operands)
                                           : rewriter.create<SoftmaxOp>(dtypeOf(op->getResult(0)),
                                                                        operands[0], Shape{1}, groups));
  }
  rewriter.actFor(outer);
  const Value result = multiply(outer, turnedScores.lookup(outer.getLhs()));
  return swapLastTwo(rewriter,
                     rewriter.reshape(result, join(batch, {shapeOf(outer).back(), shapeOf(result).back()})));
}

} // namespace lamella::passes::expand
