// An op with an empty operand or result reads no data, so its result is a broadcast.
#include "passes/expand/Rules.h"

#include <cmath>

namespace lamella::passes::expand {
namespace {

bool isEmpty(Value tensor) { return countOf(tensor) == 0; }

// Output P·q + r has the bias of phase r, where each phase has its own.
Value biasAlone(Rewriter &rewriter, ConvOp conv) {
  Value bias = conv.getBias();
  for (int64_t axis : llvm::seq<int64_t>(1, rankOf(bias))) {
    int64_t phases = shapeOf(bias)[axis];
    bias = TapTable::selecting(rewriter, bias, axis, extentsOf(conv)[axis + 1].fixed(), [&](int64_t o) {
             return o % phases;
           }).apply(rewriter, bias);
  }
  return rewriter.withRank(bias, rankOf(conv) - 1);
}

Value valueWithoutData(Rewriter &rewriter, Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op); conv && conv.getBias())
    return biasAlone(rewriter, conv);
  if (auto linear = dyn_cast<LinearOp>(op); linear && linear.getBias())
    return linear.getBias();
  return rewriter.number(llvm::TypeSwitch<Operation *, double>(op)
                             .Case([](ReduceOp reduce) { return combinationOfNothing(reduce.getCombiner()); })
                             .Case([](MomentsOp) { return combinationOfNothing(Combiner::mean); })
                             .Case([](PoolOp pool) {
                               return pool.getCombiner() == Combiner::max
                                          ? combinationOfNothing(Combiner::max)
                                          : 0;
                             })
                             .Case([](PadOp pad) { return pad.getValue(); })
                             .Default(0.0));
}

} // namespace

double combinationOfNothing(Combiner combiner) {
  switch (combiner) {
  case Combiner::mean:
    return NAN;
  case Combiner::max:
    return -INFINITY;
  case Combiner::min:
    return INFINITY;
  default:
    return 0;
  }
}

Value dropEmptyParts(Rewriter &rewriter, ConcatOp concat) {
  if (isEmpty(concat) || llvm::none_of(concat.getInputs(), isEmpty))
    return nullptr;
  return rewriter.clone(concat, llvm::filter_to_vector(concat.getInputs(), std::not_fn(isEmpty)));
}

Value expandEmpty(Rewriter &rewriter, Operation *op) {
  Value result = op->getResult(0);
  // These give an empty result its shape, dtype and layout.
  if (isa<ConstantOp, BroadcastOp, CastOp, ReorderOp>(op))
    return nullptr;
  if (isEmpty(result))
    return rewriter.broadcast(rewriter.number(0), extentsOf(result));
  if (llvm::none_of(op->getOperands(), isEmpty))
    return nullptr;
  return rewriter.broadcast(valueWithoutData(rewriter, op), extentsOf(result));
}

} // namespace lamella::passes::expand
