// Every matrix product is a conv with a kernel of one position, and a weight gradient is a sum of parts.
#include "dialect/Dot.h"
#include "dialect/Window.h"
#include "passes/expand/Rules.h"

#include <mlir/Dialect/Utils/IndexingUtils.h>

namespace lamella::passes::expand {
namespace {

/// The axes in front of a matrix's two.
Extents batchOf(Value matrix) { return extentsOf(matrix).withoutLast(2); }

} // namespace

Value pointwise(Rewriter &rewriter, mlir::Type dtype, Value input, Value weight, Value bias, int64_t groups) {
  Shape ones(rankOf(input) - 2, 1), zeros(rankOf(input) - 2, 0);
  return rewriter.create<ConvOp>(dtype, input, rewriter.withRank(weight, rankOf(input)), bias, ones, ones,
                                 zeros, zeros, groups, Algorithm::automatic, mlir::ArrayAttr());
}

// [N, H, W, I]  →  [N, I, H, W]  →  conv  →  [N, O, H, W]  →  [N, H, W, O]
// Where a model has permuted an image to apply a linear layer, these transposes cancel its own.
Value expandLinear(Rewriter &rewriter, LinearOp linear) {
  const Extents rows = extentsOf(linear.getInput()).withoutLast(1),
                features = extentsOf(linear.getWeight()).last(1);
  Value x = rewriter.restate(linear.getInput(), rows.followedBy(features));
  auto multiply = [&](Value input) {
    const Value result = pointwise(rewriter, dtypeOf(linear), input, linear.getWeight(), linear.getBias());
    if (const std::optional<IntegerProduct> product = IntegerProduct::of(linear))
      product->mark(result.getDefiningOp());
    return result;
  };
  int64_t rank = rankOf(x);
  if (rank < 2 || rank > kMaxConvRank)
    return rewriter.reshape(multiply(rewriter.reshape(x, {rows.product(), features[0]})), extentsOf(linear));
  Shape perm = iota(rank);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return rewriter.transpose(multiply(rewriter.transpose(x, perm)), mlir::invertPermutationVector(perm));
}

// The right side's rows are channels and its columns are positions, and the left side's rows are filters:
//   [B, M, K] × [B, K, N]  =  conv(input [1, B·K, N], weight [B·M, K, 1], groups B)
// A side that all batches share is not repeated. The batches are then more filters, or more samples.
Value expandMatmul(Rewriter &rewriter, MatmulOp matmul) {
  Value lhs = matmul.getLhs(), rhs = matmul.getRhs();
  mlir::Type dtype = dtypeOf(matmul);
  if (rankOf(rhs) == 2 && (rewriter.isConstant(rhs) || (isOpen(lhs) && !isOpen(rhs))))
    return rewriter.create<LinearOp>(dtype, lhs, rewriter.transpose(rhs, {1, 0}), Value());

  const Extent depth = extentsOf(lhs).back(), columns = rankOf(rhs) == 1 ? 1 : extentsOf(rhs).back();
  Extent samples = batchOf(rhs).product();
  int64_t groups = 1;
  if (samples != 1 && batchOf(lhs).product() != 1) {
    lhs = rewriter.broadcast(lhs, batchOf(matmul).followedBy(extentsOf(lhs).last(2)));
    rhs = rewriter.broadcast(rhs, batchOf(matmul).followedBy(extentsOf(rhs).last(2)));
    samples = 1;
    groups = batchOf(matmul).product().fixed();
  }
  Value input = rewriter.reshape(rhs, {samples, groups * depth, columns});
  Value weight = rewriter.reshape(lhs, {extentsOf(lhs).withoutLast(1).product(), depth, 1});
  return rewriter.reshape(pointwise(rewriter, dtype, input, weight, nullptr, groups), extentsOf(matmul));
}

// Threads divide a weight gradient by its channels first. Where those make too few tasks, the positions are
// divided as well, as long as a part takes much longer than storing and adding its result.
Value splitWeightGradient(Rewriter &rewriter, WeightGradientOp op) {
  if (op.getParts())
    return nullptr;
  constexpr int64_t kTasks = 16, kChannelsPerTask = 64, kLeastPositions = 512;
  const ConvGeometry geometry(op);
  const int64_t outputs = shapeOf(op)[0], positions = countOf(op.getGradient()) / outputs;
  const int64_t tasks = ceilDiv(outputs, kChannelsPerTask) * ceilDiv(geometry.inputs, kChannelsPerTask);
  const int64_t parts = std::clamp<int64_t>(positions / kLeastPositions, 1, ceilDiv(kTasks, tasks));
  const Value partial = rewriter.clone(op, op.getOperands(), [&](Operation *copy) {
    cast<WeightGradientOp>(copy).setParts(int64_t(llvm::bit_floor(uint64_t(parts))));
    copy->getResult(0).setType(mlir::RankedTensorType::get({}, rewriter.f32()));
  });
  return rewriter.reshape(rewriter.create<ReduceOp>(rewriter.f32(), partial, Combiner::sum, Shape{0}),
                          shapeOf(op));
}

} // namespace lamella::passes::expand
